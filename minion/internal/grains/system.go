package grains

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"orch/internal/salt/value"
)

// gateways sets ip4_gw and ip6_gw to the default route's gateway, or to whether there is such a route.
func (d *detector) gateways(grains *value.Dict) {
	var four, six any = false, false
	for line := range strings.Lines(d.text("proc/net/route")) {
		if words := strings.Fields(line); len(words) > 7 && words[1] == "00000000" && words[7] == "00000000" && four == false {
			address, _ := hex.DecodeString(words[2])
			four = gateway(binary.NativeEndian.AppendUint32(nil, binary.BigEndian.Uint32(slices.Grow(address, 4)[:4])))
		}
	}
	for line := range strings.Lines(d.text("proc/net/ipv6_route")) {
		// The kernel's own route on lo only refuses.
		if words := strings.Fields(line); len(words) > 9 && words[1] == "00" && words[9] != "lo" && six == false {
			address, _ := hex.DecodeString(words[4])
			six = gateway(address)
		}
	}
	grains.Update(value.NewDict("ip_gw", four != false || six != false, "ip4_gw", four, "ip6_gw", six))
}

func gateway(raw []byte) any {
	if address, isValid := netip.AddrFromSlice(raw); isValid && !address.IsUnspecified() {
		return address.String()
	}
	return true
}

func (d *detector) disks(grains *value.Dict) {
	spinning, solid := value.NewList(), value.NewList()
	entries, _ := fs.ReadDir(d.root, "sys/block")
	for _, entry := range entries {
		device := "sys/block/" + entry.Name()
		if target, _ := fs.ReadLink(d.root, device); strings.HasPrefix(target, "../devices/virtual/") {
			continue
		}
		switch d.text(device + "/queue/rotational") {
		case "1":
			spinning.Append(entry.Name())
		case "0":
			solid.Append(entry.Name())
		}
	}
	grains.Update(value.NewDict("disks", spinning, "ssds", solid))
}

// kernelParameters gives pairs. As in Salt, a parameter has a value only if it has just one "=".
func (d *detector) kernelParameters(grains *value.Dict) {
	isQuoted := false
	words := strings.FieldsFunc(d.text("proc/cmdline"), func(c rune) bool {
		isQuoted = isQuoted != (c == '"')
		return c == ' ' && !isQuoted
	})
	parameters := value.NewList()
	for _, word := range words {
		parts := strings.Split(strings.ReplaceAll(word, `"`, ""), "=")
		pair := value.NewList(parts[0], nil)
		if len(parts) == 2 {
			pair.Items[1] = parts[1]
		}
		parameters.Append(pair)
	}
	grains.Set("kernelparams", parameters)
}

// localeInfo describes the minion's own locale.
func localeInfo(grains *value.Dict) {
	zone, _ := time.Now().Zone()
	info := value.NewDict("defaultlanguage", nil, "defaultencoding", nil, "detectedencoding", "utf-8", "timezone", zone)
	setting, _, _ := strings.Cut(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")), "@")
	if language, encoding, hasEncoding := strings.Cut(setting, "."); hasEncoding {
		info.Update(value.NewDict("defaultlanguage", language, "defaultencoding", strings.Replace(encoding, "utf8", "UTF-8", 1)))
	} else if language != "" && language != "C" && language != "POSIX" {
		info.Set("defaultlanguage", language)
	}
	grains.Set("locale_info", info)
}

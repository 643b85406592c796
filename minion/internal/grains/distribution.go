package grains

import (
	"cmp"
	"runtime"
	"strconv"
	"strings"

	"orch/internal/salt/value"
)

// distribution reads os-release, and spells what it says as Salt does.
func (d *detector) distribution(grains *value.Dict, machine string) {
	file := cmp.Or(d.text("etc/os-release"), d.text("usr/lib/os-release"))
	get := func(key string) string { return field(file, key, "=") }
	fullName, release := cmp.Or(get("NAME"), "Linux"), get("VERSION_ID")
	name := osName(get("ID"), fullName)
	family := cmp.Or(osFamily(strings.Fields(get("ID")+" "+get("ID_LIKE"))), name)
	codename := cmp.Or(get("VERSION_CODENAME"), get("PRETTY_NAME"))
	grains.Update(value.NewDict(
		"os", name, "os_family", family, "osfullname", fullName, "osrelease", release, "oscodename", codename,
		"lsb_distrib_id", fullName, "lsb_distrib_release", release, "lsb_distrib_codename", codename, "osarch", machine,
	))
	if family == "Debian" {
		grains.Set("osarch", cmp.Or(map[string]string{"386": "i386", "arm": "armhf", "ppc64le": "ppc64el"}[runtime.GOARCH], runtime.GOARCH))
	}

	var parts value.Tuple
	for part := range strings.SplitSeq(release, ".") {
		if n, err := strconv.Atoi(part); err == nil {
			parts = append(parts, n)
		} else {
			parts = append(parts, part)
		}
	}
	grains.Set("osrelease_info", parts)
	if major, isNumber := parts[0].(int); isNumber {
		grains.Set("osmajorrelease", major)
	}
	switch name {
	case "Debian", "Raspbian":
		grains.Set("osfinger", name+"-"+value.Str(parts[0]))
	case "Ubuntu", "Pop":
		grains.Set("osfinger", fullName+"-"+release)
	default:
		grains.Set("osfinger", fullName+"-"+value.Str(parts[0]))
	}
}

func osName(id, fullName string) string {
	switch {
	case id == "rhel":
		return "RedHat"
	case id == "ol":
		return "OEL"
	case id == "linuxmint":
		return "Mint"
	case id == "pop":
		return "Pop"
	case strings.HasPrefix(id, "sle") || strings.HasPrefix(id, "opensuse"):
		return "SUSE"
	}
	for _, suffix := range []string{" GNU/Linux", " Linux"} {
		fullName, _, _ = strings.Cut(fullName, suffix)
	}
	return fullName
}

// osFamily takes a distribution's ID, and then those that it is like.
func osFamily(ids []string) string {
	for _, id := range ids {
		switch id {
		case "debian", "ubuntu":
			return "Debian"
		case "rhel", "fedora", "centos":
			return "RedHat"
		case "suse", "opensuse", "sles", "sled":
			return "Suse"
		case "arch":
			return "Arch"
		}
	}
	return ""
}

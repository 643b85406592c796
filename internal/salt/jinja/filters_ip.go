package jinja

import (
	"encoding/hex"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/value"
)

// address is an IP address, with a prefix length if one was written.
type address struct {
	netip.Addr
	length int // -1 for none
}

// parseAddress reads 10.0.0.1, 10.0.0.1/8 or 10.0.0.1/255.0.0.0, and their kin in IPv6.
func parseAddress(v any) (address, bool) {
	text, _ := defined(v).(string)
	host, suffix, hasSuffix := strings.Cut(text, "/")
	ip, err := netip.ParseAddr(host)
	if err != nil || !hasSuffix {
		return address{ip, -1}, err == nil
	}
	if mask, err := netip.ParseAddr(suffix); err == nil && ip.Is4() {
		length, size := net.IPMask(mask.AsSlice()).Size()
		return address{ip, length}, size == ip.BitLen()
	}
	length, err := strconv.ParseUint(suffix, 10, bits.Len(128))
	return address{ip, int(length)}, err == nil && int(length) <= ip.BitLen()
}

func (a address) String() string {
	if a.length < 0 {
		return a.Addr.String()
	}
	return fmt.Sprintf("%s/%d", a.Addr, a.length)
}

func (a address) prefix() netip.Prefix {
	if a.length < 0 {
		return netip.PrefixFrom(a.Addr, a.BitLen())
	}
	return netip.PrefixFrom(a.Addr, a.length)
}

func (a address) within(networks string) bool {
	return slices.ContainsFunc(strings.Fields(networks), func(network string) bool {
		return netip.MustParsePrefix(network).Contains(a.WithZone(""))
	})
}

// is answers one of the filters' options. Private means what Python does: not reachable from the internet.
func (a address) is(option string) bool {
	const private = `0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.168.0.0/16
		198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ::/127 100::/64 2001::/23 2001:db8::/32 2002::/16 fc00::/7 fe80::/10`
	switch option {
	case "private":
		return a.within(private)
	case "global", "public":
		return !a.within(private)
	case "link-local", "linklocal", "link_local", "ll":
		return a.IsLinkLocalUnicast()
	case "site-local", "site_local", "sl":
		return a.within("fec0::/10")
	case "loopback", "lo":
		return a.IsLoopback()
	case "multicast":
		return a.IsMulticast()
	case "unspecified":
		return a.IsUnspecified()
	case "reserved":
		return a.within("240.0.0.0/4") || a.Is6() && !a.within("2000::/3 fc00::/7 fe80::/9 ff00::/8")
	}
	return true
}

// addresses returns what convert makes of the subject if it is an address of that version (0 for
// any) and passes the options, or else None. For a list it returns a list, with IPv4 first.
func (c *call) addresses(version int, convert func(address) any) any {
	var options []string
	if c.flag(1) {
		options = strings.Split(c.str(1), ",")
	}
	items, isList := sequence(c.args[0])
	if !isList {
		items = c.args[:1]
	}
	var four, six []any
	for _, item := range items {
		c.spend(stepsPerFunction * (1 + len(options)))
		switch a, ok := parseAddress(item); {
		case !ok || slices.ContainsFunc(options, func(option string) bool { return !a.is(strings.TrimSpace(option)) }):
		case a.Is4() && version != 6:
			four = append(four, convert(a))
		case a.Is6() && version != 4:
			six = append(six, convert(a))
		}
	}
	if isList {
		return value.NewList(append(four, six...)...)
	}
	only, _ := nth(append(four, six...), 0)
	return only
}

func ipFilters(t table) {
	text := func(a address) any { return a.String() }
	for names, version := range map[[2]string]int{{"ipaddr", "is_ip"}: 0, {"ipv4", "is_ipv4"}: 4, {"ipv6", "is_ipv6"}: 6} {
		t.define(names[0]+"(value, options=None)", func(c *call) any { return c.addresses(version, text) })
		t.define(names[1]+"(ip_addr, options=None)", func(c *call) any {
			_, found := c.addresses(version, text).(string)
			return found
		})
	}
	for name, convert := range map[string]func(*renderer, netip.Prefix) any{
		"ip_host":       func(_ *renderer, p netip.Prefix) any { return p.String() },
		"network_size":  func(r *renderer, p netip.Prefix) any { return r.arithmetic("**", 2, p.Addr().BitLen()-p.Bits()) },
		"network_hosts": (*renderer).networkHosts,
	} {
		t.define(name+"(value, options=None, version=None)", func(c *call) any {
			version, _ := c.args[2].(int)
			if found := c.addresses(version, func(a address) any { return convert(c.renderer, a.prefix()) }); truth(found) {
				return found
			}
			return nil
		})
	}
	t.define("ipwrap(data)", func(c *call) any {
		items, isList := sequence(c.args[0])
		if !isList {
			return bracketed(c.args[0])
		}
		wrapped := value.NewList()
		for _, item := range items {
			c.spend(stepsPerCall)
			wrapped.Append(bracketed(item))
		}
		return wrapped
	})
	t.define("filter_by_networks(values, networks)", filterByNetworks)
	t.define("gen_mac(prefix='AC:DE:48')", func(c *call) any {
		c.fleeting()
		return fmt.Sprintf("%s:%02X:%02X:%02X", c.printed(0), rand.IntN(256), rand.IntN(256), rand.IntN(256))
	})
	t.define("mac_str_to_bytes(mac_str)", func(c *call) any {
		octets, err := hex.DecodeString(strings.NewReplacer(":", "", "-", "").Replace(c.str(0)))
		if err != nil || len(octets) != 6 {
			c.refuse(0, "a MAC address")
		}
		return value.Bytes(octets)
	})
}

func bracketed(v any) any {
	if a, ok := parseAddress(v); ok && a.Is6() {
		return "[" + a.String() + "]"
	}
	return v
}

func (r *renderer) networkHosts(network netip.Prefix) any {
	hostBits := network.Addr().BitLen() - network.Bits()
	r.reserveItems(1, 1<<min(hostBits, 32))
	var hosts []any
	for ip := network.Masked().Addr(); network.Contains(ip); ip = ip.Next() {
		r.spend(4)
		hosts = append(hosts, ip.String())
	}
	if hostBits > 1 && network.Addr().Is4() {
		hosts = hosts[1 : len(hosts)-1]
	} else if hostBits > 1 {
		hosts = hosts[1:]
	}
	return value.NewList(hosts...)
}

func filterByNetworks(c *call) any {
	if !c.given(1) {
		return c.args[0]
	}
	parse := func(v any) address {
		c.spend(4)
		a, ok := parseAddress(v)
		if !ok {
			fail("filter_by_networks got %s that is not an IP address or network", describe(v))
		}
		return a
	}
	inside := func(ips any) any {
		kept := value.NewList()
		for _, ip := range c.items(ips) {
			for _, network := range c.each(1) {
				if parse(network).prefix().Contains(parse(ip).WithZone("")) {
					kept.Append(ip)
				}
			}
		}
		return kept
	}
	byInterface, isDict := c.args[0].(*value.Dict)
	if !isDict {
		return inside(c.args[0])
	}
	kept := value.NewDict()
	for name, ips := range byInterface.All() {
		kept.Set(name, inside(ips))
	}
	return kept
}

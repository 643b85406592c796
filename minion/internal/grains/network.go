package grains

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"

	"orch/internal/salt/value"
)

// interfaces sets the grains of addresses, and returns those that another node could reach.
func interfaces(grains *value.Dict) (reachable []netip.Addr) {
	var all []netip.Addr
	hardware, both, fours, sixes := value.NewDict(), value.NewDict(), value.NewDict(), value.NewDict()
	links, _ := net.Interfaces()
	for _, link := range links {
		var addresses []netip.Addr
		prefixes, _ := link.Addrs()
		for _, text := range prefixes {
			if prefix, err := netip.ParsePrefix(text.String()); err == nil {
				addresses = append(addresses, prefix.Addr())
			}
		}
		hardware.Set(link.Name, cmp.Or(link.HardwareAddr.String(), "00:00:00:00:00:00"))
		both.Set(link.Name, list(addresses, netip.Addr.IsValid))
		fours.Set(link.Name, list(addresses, netip.Addr.Is4))
		sixes.Set(link.Name, list(addresses, netip.Addr.Is6))
		all = append(all, addresses...)
	}
	slices.SortFunc(all, netip.Addr.Compare)
	all = slices.Compact(all)
	grains.Update(value.NewDict(
		"addresses", list(all, netip.Addr.IsGlobalUnicast), "ipv4", list(all, netip.Addr.Is4), "ipv6", list(all, netip.Addr.Is6),
		"ip_interfaces", both, "ip4_interfaces", fours, "ip6_interfaces", sixes, "hwaddr_interfaces", hardware,
	))
	return slices.DeleteFunc(all, func(a netip.Addr) bool { return !a.IsGlobalUnicast() })
}

// hostnames takes the full name and its addresses from /etc/hosts, because DNS may hang.
// A name that is not there is taken to stand for the node's own addresses.
func (d *detector) hostnames(grains *value.Dict, hostname string, own []netip.Addr) {
	fqdn := hostname
	var listed []netip.Addr
	for line := range strings.Lines(d.text("etc/hosts")) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if !slices.Contains(words, hostname) {
			continue
		}
		if address, err := netip.ParseAddr(words[0]); err == nil {
			listed = append(listed, address)
		}
		at := slices.IndexFunc(words, func(name string) bool { return strings.HasPrefix(name, hostname+".") })
		if at > 0 && !strings.Contains(fqdn, ".") {
			fqdn = words[at]
		}
	}
	if len(listed) == 0 {
		listed = own
	}
	host, domain, _ := strings.Cut(fqdn, ".")
	grains.Update(value.NewDict(
		"host", host, "domain", domain, "fqdn", fqdn, "nodename", hostname, "localhost", hostname,
		"fqdn_ip4", list(listed, netip.Addr.Is4), "fqdn_ip6", list(listed, netip.Addr.Is6),
	))
}

func (d *detector) resolver(grains *value.Dict) {
	settings := map[string][]string{}
	for line := range strings.Lines(d.text("etc/resolv.conf")) {
		if words := strings.Fields(line); len(words) > 1 {
			settings[words[0]] = append(settings[words[0]], words[1:]...)
		}
	}
	var servers []netip.Addr
	for _, text := range settings["nameserver"] {
		if address, err := netip.ParseAddr(text); err == nil {
			servers = append(servers, address)
		}
	}
	grains.Set("dns", value.NewDict(
		"nameservers", list(servers, netip.Addr.IsValid),
		"ip4_nameservers", list(servers, netip.Addr.Is4),
		"ip6_nameservers", list(servers, netip.Addr.Is6),
		"domain", strings.Join(settings["domain"], " "),
		"search", value.ListOf(settings["search"]),
		"options", value.ListOf(settings["options"]),
	))
}

func list(addresses []netip.Addr, keep func(netip.Addr) bool) *value.List {
	texts := value.NewList()
	for _, address := range addresses {
		if keep(address) {
			texts.Append(address.String())
		}
	}
	return texts
}

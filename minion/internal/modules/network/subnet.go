package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// parseSubnet reads 10.0.0.0/8, 10.0.0.0/255.0.0.0 or a bare address.
func parseSubnet(text string) (netip.Prefix, error) {
	host, length, hasLength := strings.Cut(text, "/")
	if address, err := netip.ParseAddr(host); err == nil && !hasLength {
		length = strconv.Itoa(address.BitLen())
	} else if ones, bits := net.IPMask(net.ParseIP(length).To4()).Size(); bits > 0 {
		length = strconv.Itoa(ones)
	}
	prefix, err := netip.ParsePrefix(host + "/" + length)
	if err != nil {
		return prefix, fmt.Errorf("%q is not a subnet such as 10.0.0.0/8", text)
	}
	return prefix.Masked(), nil
}

func parseSubnets(texts []string) ([]netip.Prefix, error) {
	var subnets []netip.Prefix
	for _, text := range splitCommas(texts) {
		subnet, err := parseSubnet(text)
		if err != nil {
			return nil, err
		}
		subnets = append(subnets, subnet)
	}
	return subnets, nil
}

func contains(subnets []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool { return subnet.Contains(address) })
}

func private(address netip.Addr) bool {
	return address.IsPrivate() || address.IsLoopback() || address.IsLinkLocalUnicast()
}

func mask(prefix netip.Prefix) net.IPMask {
	return net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())
}

func netmask(prefix netip.Prefix) string { return net.IP(mask(prefix)).String() }

func broadcast(prefix netip.Prefix) string {
	last := prefix.Addr().AsSlice()
	for i, bits := range mask(prefix) {
		last[i] |= ^bits
	}
	return net.IP(last).String()
}

type ipArgs struct {
	Address string `arg:"ip_addr|ip,required" doc:"An IPv4 or IPv6 address."`
}

func (a ipArgs) parse() (netip.Addr, error) {
	address, err := netip.ParseAddr(a.Address)
	if err != nil {
		return address, fmt.Errorf("%q is not an IP address", a.Address)
	}
	return address, nil
}

type cidrArgs struct {
	CIDR []string `arg:"cidr,required" doc:"A subnet such as 10.0.0.0/8, or a list of them."`
}

func inSubnet(_ context.Context, _ *function.Env, args cidrArgs) (any, error) {
	subnets, err := parseSubnets(args.CIDR)
	if err != nil {
		return nil, err
	}
	links, err := readLinks()
	return slices.ContainsFunc(links, func(l link) bool {
		return slices.ContainsFunc(l.addresses, func(p netip.Prefix) bool { return contains(subnets, p.Addr()) })
	}), err
}

func ipInSubnet(_ context.Context, _ *function.Env, args struct {
	ipArgs
	cidrArgs
}) (any, error) {
	address, err := args.parse()
	if err != nil {
		return nil, err
	}
	subnets, err := parseSubnets(args.CIDR)
	return contains(subnets, address), err
}

func isPrivate(_ context.Context, _ *function.Env, args ipArgs) (any, error) {
	address, err := args.parse()
	return private(address), err
}

func isLoopback(_ context.Context, _ *function.Env, args ipArgs) (any, error) {
	address, err := args.parse()
	return address.IsLoopback(), err
}

type calcNetArgs struct {
	ipArgs
	Netmask string `arg:"netmask" doc:"A netmask or a prefix length, unless the address has one."`
}

func calcNet(_ context.Context, _ *function.Env, args calcNetArgs) (any, error) {
	subnet, err := parseSubnet(strings.TrimSuffix(args.Address+"/"+args.Netmask, "/"))
	return subnet.String(), err
}

type convertArgs struct {
	CIDR string `arg:"cidr,required" doc:"A subnet such as 10.0.0.0/8."`
}

func convertCIDR(_ context.Context, _ *function.Env, args convertArgs) (any, error) {
	subnet, err := parseSubnet(args.CIDR)
	if err != nil {
		return nil, err
	}
	return value.NewDict("network", subnet.Addr().String(), "netmask", netmask(subnet), "broadcast", broadcast(subnet)), nil
}

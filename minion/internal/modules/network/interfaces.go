package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// family is an address's length in bits.
type family int

const (
	ipv4 family = 32
	ipv6 family = 128
)

type link struct {
	net.Interface
	addresses []netip.Prefix
}

func readLinks() ([]link, error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	links := make([]link, len(all))
	for i, device := range all {
		addresses, err := device.Addrs()
		if err != nil {
			return nil, err
		}
		links[i].Interface = device
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				links[i].addresses = append(links[i].addresses, prefix)
			}
		}
	}
	return links, nil
}

func (l link) hardwareAddress() string {
	if len(l.HardwareAddr) == 0 {
		return "00:00:00:00:00:00"
	}
	return l.HardwareAddr.String()
}

func (l link) describe() *value.Dict {
	inet, inet6 := value.NewList(), value.NewList()
	for _, prefix := range l.addresses {
		address := prefix.Addr().String()
		if prefix.Addr().Is6() {
			inet6.Append(value.NewDict("address", address, "prefixlen", value.Str(prefix.Bits()), "scope", scope(prefix.Addr())))
			continue
		}
		var last any
		if l.Flags&net.FlagBroadcast != 0 {
			last = broadcast(prefix)
		}
		inet.Append(value.NewDict("address", address, "netmask", netmask(prefix), "broadcast", last, "label", l.Name))
	}
	described := value.NewDict("up", l.Flags&net.FlagUp != 0, "hwaddr", l.hardwareAddress())
	if len(inet.Items) > 0 {
		described.Set("inet", inet)
	}
	if len(inet6.Items) > 0 {
		described.Set("inet6", inet6)
	}
	return described
}

func scope(address netip.Addr) string {
	switch {
	case address.IsLoopback():
		return "host"
	case address.IsLinkLocalUnicast():
		return "link"
	}
	return "global"
}

func interfaces(context.Context, *function.Env, struct{}) (any, error) {
	links, err := readLinks()
	described := value.NewDict()
	for _, l := range links {
		described.Set(l.Name, l.describe())
	}
	return described, err
}

type interfaceArgs struct {
	Name string `arg:"iface,required" doc:"The interface's name."`
}

func findLink(name string) (link, error) {
	links, err := readLinks()
	if err != nil {
		return link{}, err
	}
	var names []string
	for _, l := range links {
		if l.Name == name {
			return l, nil
		}
		names = append(names, l.Name)
	}
	return link{}, fmt.Errorf("there is no interface %q%s", name, suggest.Hint(name, names))
}

func interfaceAddresses(_ context.Context, _ *function.Env, args interfaceArgs) (any, error) {
	l, err := findLink(args.Name)
	if inet, found := l.describe().Get("inet"); found {
		return inet, nil
	}
	return "", err
}

func interfaceIP(_ context.Context, _ *function.Env, args interfaceArgs) (any, error) {
	l, err := findLink(args.Name)
	for _, prefix := range l.addresses {
		if prefix.Addr().Is4() {
			return prefix.Addr().String(), nil
		}
	}
	return "", err
}

func hardwareAddress(_ context.Context, _ *function.Env, args interfaceArgs) (any, error) {
	l, err := findLink(args.Name)
	return l.hardwareAddress(), err
}

type addressArgs struct {
	Interfaces      []string `arg:"interface" doc:"Only these interfaces: names or globs, as a list or with commas between."`
	IncludeLoopback bool     `arg:"include_loopback" doc:"Also list loopback addresses."`
	CIDR            []string `arg:"cidr" doc:"Only addresses in these subnets."`
	Type            string   `arg:"type" doc:"Only public or only private addresses."`
}

// pick returns the addresses of one family that args ask for, in order.
func pick(links []link, of family, args addressArgs) ([]netip.Prefix, error) {
	subnets, err := parseSubnets(args.CIDR)
	if err != nil {
		return nil, err
	}
	if args.Type != "" && args.Type != "public" && args.Type != "private" {
		return nil, fmt.Errorf("type is public or private, not %q", args.Type)
	}
	names := splitCommas(args.Interfaces)
	var picked []netip.Prefix
	for _, l := range links {
		if len(names) > 0 && !slices.ContainsFunc(names, func(pattern string) bool { return glob.Match(pattern, l.Name) }) {
			continue
		}
		for _, prefix := range l.addresses {
			switch address := prefix.Addr(); {
			case family(address.BitLen()) != of:
			case address.IsLoopback() && !args.IncludeLoopback && len(names) == 0:
			case len(subnets) > 0 && !contains(subnets, address):
			case args.Type != "" && private(address) != (args.Type == "private"):
			default:
				picked = append(picked, prefix)
			}
		}
	}
	slices.SortFunc(picked, func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
	return picked, nil
}

func listAddresses(of family, args addressArgs, show func(netip.Prefix) string) (any, error) {
	links, err := readLinks()
	if err != nil {
		return nil, err
	}
	picked, err := pick(links, of, args)
	shown := make([]string, len(picked))
	for i, prefix := range picked {
		shown[i] = show(prefix)
	}
	return value.ListOf(slices.Compact(shown)), err
}

func addressesOf(of family) func(context.Context, *function.Env, addressArgs) (any, error) {
	return func(_ context.Context, _ *function.Env, args addressArgs) (any, error) {
		return listAddresses(of, args, func(p netip.Prefix) string { return p.Addr().String() })
	}
}

type subnetsArgs struct {
	Interfaces []string `arg:"interfaces" doc:"Only these interfaces."`
}

func subnetsOf(of family) func(context.Context, *function.Env, subnetsArgs) (any, error) {
	return func(_ context.Context, _ *function.Env, args subnetsArgs) (any, error) {
		return listAddresses(of, addressArgs{Interfaces: args.Interfaces}, func(p netip.Prefix) string { return p.Masked().String() })
	}
}

func splitCommas(items []string) []string {
	return strings.FieldsFunc(strings.Join(items, ","), func(r rune) bool { return r == ',' || r == ' ' })
}

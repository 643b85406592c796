// Package network tells a node's addresses and routes. Only the functions whose
// purpose is a look-up, get_fqdn, connect, ping, dig.* and dnsutil.A and .AAAA, ever ask DNS.
package network

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// Functions returns the network functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("network.interfaces", "Describe every interface, by name.", interfaces),
		function.Reads("network.interface", "List the IPv4 addresses of an interface, with their netmasks.", interfaceAddresses),
		function.Reads("network.interface_ip", "Return the first IPv4 address of an interface.", interfaceIP),
		function.Reads("network.hw_addr", "Return the hardware address of an interface.", hardwareAddress),
		function.Reads("network.hwaddr", "The same as network.hw_addr.", hardwareAddress),
		function.Reads("network.ip_addrs", "List the node's IPv4 addresses, in order.", addressesOf(ipv4)),
		function.Reads("network.ipaddrs", "The same as network.ip_addrs.", addressesOf(ipv4)),
		function.Reads("network.ip_addrs6", "List the node's IPv6 addresses, in order.", addressesOf(ipv6)),
		function.Reads("network.ipaddrs6", "The same as network.ip_addrs6.", addressesOf(ipv6)),
		function.Reads("network.subnets", "List the IPv4 subnets that the node is on.", subnetsOf(ipv4)),
		function.Reads("network.subnets6", "List the IPv6 subnets that the node is on.", subnetsOf(ipv6)),
		function.Reads("network.in_subnet", "Tell whether the node has an address in a subnet.", inSubnet),
		function.Reads("network.ip_in_subnet", "Tell whether an address is in a subnet.", ipInSubnet),
		function.Reads("network.is_private", "Tell whether an address is private, loopback or link-local.", isPrivate),
		function.Reads("network.is_loopback", "Tell whether an address is a loopback address.", isLoopback),
		function.Reads("network.calc_net", "Return the subnet of an address and a netmask, in CIDR notation.", calcNet),
		function.Reads("network.convert_cidr", "Return the network, netmask and broadcast address of a subnet.", convertCIDR),
		function.Reads("network.routes", "List the routes of the main table.", routes),
		function.Reads("network.default_route", "List the default routes.", defaultRoute),
		function.Reads("network.get_route", "Return the gateway, interface and source address that reach an address.", getRoute),
		function.Reads("network.get_hostname", "Return the kernel's host name.", hostname),
		function.Reads("network.get_fqdn", "Return the host's canonical name. This may ask DNS.", fqdn),
		function.Reads("dig.A", "Look up a name's IPv4 addresses, with the node's resolver.", lookup("ip4")),
		function.Reads("dig.AAAA", "Look up a name's IPv6 addresses, with the node's resolver.", lookup("ip6")),
		function.Reads("dnsutil.A", "The same as dig.A.", lookup("ip4")),
		function.Reads("dnsutil.AAAA", "The same as dig.AAAA.", lookup("ip6")),
		function.HeedsTest("dnsutil.serial", "Return a serial number for a zone, as YYYYMMDDNN.", serial),
		function.Reads("network.netstat", "List the TCP and UDP sockets, with their programs.", netstat),
		function.Reads("network.ping", "Send four pings, and return what the program ping prints.", ping),
		function.Reads("network.reverse_ip", "Return the name of an address under in-addr.arpa or ip6.arpa.", reverseIP),
		function.Reads("network.connect", "Try a TCP connection. A host name is looked up in DNS.", connect),
	}
}

func hostname(context.Context, *function.Env, struct{}) (any, error) { return os.Hostname() }

type connectArgs struct {
	Host    string        `arg:"host,required" doc:"An address or a host name."`
	Port    string        `arg:"port,required" doc:"The TCP port."`
	Timeout time.Duration `arg:"timeout" default:"5" doc:"How long to wait."`
}

func connect(ctx context.Context, _ *function.Env, args connectArgs) (any, error) {
	address := net.JoinHostPort(args.Host, args.Port)
	dialer := net.Dialer{Timeout: args.Timeout}
	connection, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		reason := fmt.Sprintf("cannot connect to %s: %v", address, err)
		return nil, &function.Failed{Value: value.NewDict("result", false, "comment", reason), Reason: reason}
	}
	return value.NewDict("result", true, "comment", "connected to "+address), connection.Close()
}

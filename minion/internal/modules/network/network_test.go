package network

import (
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

func call(t *testing.T, name string, positional ...any) (any, error) {
	env := &function.Env{Functions: function.NewTable(Functions())}
	return function.Lenient(env.Call(t.Context(), "network."+name, positional, nil))
}

func TestFunctions(t *testing.T) {
	for _, c := range []struct {
		name string
		args []any
		want string
	}{
		{"calc_net", []any{"172.17.0.5", "255.255.255.240"}, "172.17.0.0/28"},
		{"calc_net", []any{"2a02:f6e:a000:80:84d8::1/64"}, "2a02:f6e:a000:80::/64"},
		{"convert_cidr", []any{"172.31.3.0/16"}, "{'network': '172.31.0.0', 'netmask': '255.255.0.0', 'broadcast': '172.31.255.255'}"},
		{"ip_in_subnet", []any{"10.1.2.3", "10.0.0.0/8"}, "True"},
		{"ip_in_subnet", []any{"11.1.2.3", "10.0.0.0/8"}, "False"},
		{"is_private", []any{"192.168.0.1"}, "True"},
		{"is_loopback", []any{"192.168.0.1"}, "False"},
		{"in_subnet", []any{"127.0.0.0/8"}, "True"},
		{"interface_ip", []any{"lo"}, "127.0.0.1"},
		{"hw_addr", []any{"lo"}, "00:00:00:00:00:00"},
		{"ip_addrs", []any{nil, true, "127.0.0.1"}, "['127.0.0.1']"},
	} {
		got, err := call(t, c.name, c.args...)
		require.NoError(t, err, c.name)
		assert.Equal(t, c.want, value.Str(got), c.name)
	}
	_, err := call(t, "in_subnet", "10.0.0.0/33")
	require.ErrorContains(t, err, "not a subnet")
	_, err = call(t, "interface_ip", "no-such")
	require.ErrorContains(t, err, `no interface "no-such"`)
}

func TestPick(t *testing.T) {
	device := func(name string, addresses ...string) link {
		l := link{Interface: net.Interface{Name: name}}
		for _, address := range addresses {
			l.addresses = append(l.addresses, netip.MustParsePrefix(address))
		}
		return l
	}
	links := []link{device("lo", "127.0.0.1/8"), device("eth0", "10.0.0.10/24", "fe80::1/64", "10.0.0.9/24"), device("wan", "203.0.113.1/32")}
	picked := func(of family, args addressArgs) (addresses []string) {
		prefixes, err := pick(links, of, args)
		require.NoError(t, err)
		for _, prefix := range prefixes {
			addresses = append(addresses, prefix.Addr().String())
		}
		return addresses
	}
	assert.Equal(t, []string{"10.0.0.9", "10.0.0.10", "203.0.113.1"}, picked(ipv4, addressArgs{}))
	assert.Equal(t, []string{"10.0.0.9", "10.0.0.10", "127.0.0.1"}, picked(ipv4, addressArgs{Interfaces: []string{"eth*,lo"}}))
	assert.Equal(t, []string{"203.0.113.1"}, picked(ipv4, addressArgs{Type: "public"}))
	assert.Equal(t, []string{"10.0.0.10"}, picked(ipv4, addressArgs{CIDR: []string{"10.0.0.10/31"}}))
	assert.Equal(t, []string{"fe80::1"}, picked(ipv6, addressArgs{}))
}

func TestLookup(t *testing.T) {
	for network, want := range map[string]string{"ip4": "['127.0.0.1']", "ip6": "[]"} {
		got, err := lookup(network)(t.Context(), nil, lookupArgs{"127.0.0.1"})
		require.NoError(t, err)
		assert.Equal(t, want, value.Repr(got))
	}
}

func TestConnect(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	got, err := call(t, "connect", "127.0.0.1", port)
	require.NoError(t, err)
	assert.Equal(t, true, got.(*value.Dict).At("result"))

	require.NoError(t, listener.Close())
	got, err = call(t, "connect", "127.0.0.1", port)
	require.NoError(t, err)
	assert.Equal(t, false, got.(*value.Dict).At("result"))
}

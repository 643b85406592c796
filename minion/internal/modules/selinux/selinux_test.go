package selinux

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAddressOfAPort(t *testing.T) {
	for args, want := range map[portArgs]string{
		{Name: "tcp/2222"}:    "tcp 2222",
		{Name: "udp/100-200"}: "udp 100-200",
		{Name: "the shop's port", Protocol: "tcp", Port: "8081"}: "tcp 8081",
	} {
		protocol, port, err := args.address()
		assert.NoError(t, err)
		assert.Equal(t, want, protocol+" "+port)
	}
	for _, name := range []string{"2222", "tcp/", "tcp/-1", "tcp/70000", "tcp/1-2-3", "icmp/1"} {
		_, _, err := portArgs{Name: name}.address()
		assert.ErrorContains(t, err, "names no port", name)
	}
}

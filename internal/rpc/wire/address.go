package wire

import (
	"fmt"
	"net"
	"net/url"
)

// DefaultPort is where the master listens.
const DefaultPort = "4505"

// WithPort returns HOST:PORT for that, or for HOST.
func WithPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return net.JoinHostPort(address, DefaultPort)
	}
	return address
}

// CheckAddress refuses what could never be dialled.
func CheckAddress(address string) error {
	full := WithPort(address)
	if parsed, err := url.Parse("tls://" + full); err != nil || parsed.Host != full || parsed.Hostname() == "" || parsed.Port() == "" {
		return fmt.Errorf("%q is not an address; write HOST or HOST:PORT", address)
	}
	return nil
}

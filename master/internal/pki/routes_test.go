package pki

import (
	"crypto/tls"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyMastersWithTheSameSecretMayOpenARoute(t *testing.T) {
	route := func(secret string) *tls.Config {
		config, err := RouteTLS([]byte(secret))
		require.NoError(t, err)
		return config
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", route("ours"))
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write([]byte("log"))
			_ = conn.Close()
		}
	}()
	heard := func(config *tls.Config) string {
		conn, err := tls.Dial("tcp", listener.Addr().String(), config)
		if err != nil {
			return ""
		}
		defer conn.Close()
		data, _ := io.ReadAll(conn)
		return string(data)
	}
	assert.Equal(t, "log", heard(route("ours")))

	anonymous, foreign, wary := route("ours"), route("ours"), route("ours")
	anonymous.Certificates, foreign.Certificates, wary.RootCAs = nil, route("theirs").Certificates, route("theirs").RootCAs
	for _, config := range []*tls.Config{anonymous, foreign, wary} {
		assert.Empty(t, heard(config))
	}
}

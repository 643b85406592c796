package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"orch/internal/rpc/wire"
)

const certificateFile = "certificate.pem"

// certificate has the kind of key that a master's has. It is the same after a restart.
func certificate(dir string) tls.Certificate {
	path := filepath.Join(dir, certificateFile)
	if _, err := os.Stat(path); err != nil {
		key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		template := &x509.Certificate{DNSNames: []string{wire.ServerName}, NotAfter: time.Now().Add(24 * time.Hour)}
		text := slices.Concat(
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}),
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
		must(0, os.WriteFile(path, text, 0o600))
	}
	return must(tls.LoadX509KeyPair(path, path))
}

// anyKey admits whoever proves to hold a key.
type anyKey struct{}

// Check implements server.Authentication.
func (anyKey) Check(client server.ClientAuthentication) bool {
	key, keyErr := nkeys.FromPublicKey(client.GetOpts().Nkey)
	signature, err := base64.RawURLEncoding.DecodeString(client.GetOpts().Sig)
	return keyErr == nil && err == nil && key.Verify(client.GetNonce(), signature) == nil
}

func serve(address, dir string) {
	listen := must(net.ResolveTCPAddr("tcp", address))
	bus := must(server.NewServer(&server.Options{
		Host: listen.IP.String(), Port: listen.Port, NoSigs: true,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate(dir)}}, TLSHandshakeFirst: true, TLSTimeout: 60,
		CustomClientAuthentication: anyKey{}, AlwaysEnableNonce: true, AuthTimeout: 60,
	}))
	bus.Start()
	for !bus.ReadyForConnections(time.Millisecond) {
		time.Sleep(time.Millisecond)
	}
	key := must(nkeys.CreateUser())
	conn := must(nats.Connect("", nats.InProcessServer(bus), nats.Nkey(must(key.PublicKey()), key.Sign), nats.Timeout(time.Minute)))
	answers := make(chan *nats.Msg, 1<<16)
	must(conn.ChanSubscribe("answers", answers))
	must(conn.Subscribe("round", func(request *nats.Msg) {
		count := must(strconv.Atoi(string(request.Data)))
		for i := range count {
			_ = conn.PublishRequest("node."+strconv.Itoa(i), "answers", []byte("ping")) // A lost one ends the round in a timeout.
		}
		for range count {
			<-answers
		}
		_ = request.Respond(fmt.Appendf(nil, "%d ok", count))
	}))
	fmt.Println("ready", must(conn.RTT()))
}

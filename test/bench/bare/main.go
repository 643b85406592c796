// Bare is the floor that the benchmarks compare with: NATS with orch's TLS and keys, where nothing is stored.
//
//	bare server ADDRESS DIR              also sends a message to each client, when asked on "round"
//	bare clients ADDRESS DIR FIRST COUNT each answers its messages
//	bare round ADDRESS DIR COUNT         asks for a round, and waits for it
package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"orch/internal/rpc/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	role, address, dir := os.Args[1], os.Args[2], os.Args[3]
	if role == "server" {
		serve(address, dir)
		select {}
	}
	trust := &tls.Config{ServerName: wire.ServerName, RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(dir, certificateFile))))
	if role == "round" {
		answer := must(dial(address, trust).Request("round", []byte(os.Args[4]), time.Minute))
		fmt.Println(string(answer.Data))
		return
	}
	first, count := must(strconv.Atoi(os.Args[4])), must(strconv.ParseInt(os.Args[5], 10, 64))
	var connections atomic.Int64
	connected := func(conn *nats.Conn) {
		if conn.Flush() != nil {
			return
		} else if total := connections.Add(1); total%count == 0 {
			fmt.Printf("all connected %d times\n", total/count)
		}
	}
	for i := range int(count) {
		conn := dial(address, trust, nats.ReconnectHandler(connected))
		must(conn.Subscribe("node."+strconv.Itoa(first+i), func(message *nats.Msg) { _ = message.Respond([]byte("true")) }))
		connected(conn)
	}
	select {}
}

func dial(address string, trust *tls.Config, more ...nats.Option) *nats.Conn {
	key := must(nkeys.CreateUser())
	return must(nats.Connect("tls://"+address, append(more,
		nats.Nkey(must(key.PublicKey()), key.Sign), nats.Secure(trust), nats.TLSHandshakeFirst(), nats.Timeout(time.Minute),
		nats.MaxReconnects(-1), nats.ReconnectWait(time.Second), nats.PingInterval(wire.IdlePingInterval))...))
}

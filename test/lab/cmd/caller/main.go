//go:build lab

// Command caller asks a web server at a steady rate, with a new lookup and a new connection each time, and never asks twice.
// It prints a line for each call: the millisecond at which it began, those that its lookup and the whole took, and the answer.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

const timeout = 10 * time.Second

func main() {
	host := flag.String("host", "", "the server's name or address")
	rate := flag.Int("rate", 1, "calls a second")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	// A new pod's network may be a moment behind it, so it counts, and is Ready, from its first answer.
	for _, answer := call(*host); !strings.HasPrefix(answer, "web-") && ctx.Err() == nil; _, answer = call(*host) {
		time.Sleep(300 * time.Millisecond)
	}
	go func() { log.Print(http.ListenAndServe(":8080", nil)) }()

	var calls sync.WaitGroup
	for next := time.Now(); ctx.Err() == nil; next = next.Add(time.Second / time.Duration(*rate)) {
		time.Sleep(time.Until(next))
		calls.Go(func() {
			began := time.Now()
			lookup, answer := call(*host)
			fmt.Println(began.UnixMilli(), lookup.Milliseconds(), time.Since(began).Milliseconds(), answer)
		})
	}
	calls.Wait()
}

func call(host string) (lookup time.Duration, answer string) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	// A resolver of its own shares no query with another call.
	addresses, err := new(net.Resolver).LookupIP(ctx, "ip4", host)
	if lookup = time.Since(began); err != nil {
		return lookup, "failed: " + err.Error()
	}
	client := http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + addresses[0].String())
	if err != nil {
		return lookup, "failed: " + err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return lookup, "failed: " + err.Error()
	}
	return lookup, strings.Join(strings.Fields(string(body)), " ")
}

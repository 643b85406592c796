// Swarm holds many real minions in one process, for the benchmarks. Each has its own key, connection, journal
// and cache. It prints a line each time that all of them have connected.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"

	"orch/minion"
	"orch/minion/internal/work"
)

// So many start at once.
const starting = 64

func main() {
	master, token := flag.String("master", "", "HOST:PORT, or several with commas between"), flag.String("token", "", "a join token")
	dir := flag.String("dir", "", "holds the static grains, and a data folder for each minion")
	first, count := flag.Int("first", 0, "the number in the first ID"), flag.Int64("count", 1, "how many minions")
	flag.Parse()

	machine, slots, failed := work.NewMachine(), make(chan struct{}, starting), make(chan error)
	var connections atomic.Int64
	for i := range int(*count) {
		id, joined := fmt.Sprint("w", *first+i), false
		config := minion.Config{
			ID: id, Masters: strings.Split(*master, ","), Token: *token, DataDir: filepath.Join(*dir, id), ConfigDir: *dir,
			RebootCommand: "false", Log: zerolog.Nop(), Machine: machine,
		}
		config.Status = func(news string) {
			if !strings.HasPrefix(news, "connected to") {
				return
			} else if !joined {
				joined = true
				<-slots
			}
			if total := connections.Add(1); total%*count == 0 {
				fmt.Printf("all connected %d times\n", total / *count)
			}
		}
		go func() {
			slots <- struct{}{}
			failed <- minion.Run(context.Background(), config)
		}()
	}
	fmt.Fprintln(os.Stderr, <-failed)
	os.Exit(1)
}

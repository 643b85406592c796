// Demo updates a fleet of real processes on loopback from v1 to v2, and rolls a broken release back, inside one scratch folder.
//
// The orch programs must be beside it. `demo up` leaves the fleet at v2 to play with,
// and `demo service` is the small service that each node runs.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

func main() {
	if err := dispatch(strings.Join(os.Args[1:], " ")); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func dispatch(command string) error {
	switch command {
	case "service run":
		return runService()
	case "service restart":
		return restartService()
	case "", "up":
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
		defer stop()
		return demo(ctx, command == "up")
	}
	return errors.New("usage: demo [up]")
}

func demo(ctx context.Context, stay bool) error {
	f, err := newFleet()
	if err != nil {
		return err
	}
	defer f.remove()
	if err := story(ctx, f); ctx.Err() != nil {
		return errors.New("interrupted")
	} else if err != nil {
		return errors.Join(err, f.logs())
	}
	if !stay {
		fmt.Println("\n`make demo-up` leaves this fleet running, with its web page.")
		return nil
	}
	fmt.Printf(invitation, f.bin, f.path("master/admin.yaml"), f.path("pillar/releases.sls"), f.path("states"), f.page)
	<-ctx.Done()
	return nil
}

const invitation = `
The fleet is up until you press Ctrl-C. In another terminal:

  export PATH='%s':"$PATH" ORCH_CONTEXT='%s'
  orchctl nodes 'pool and not master'
  orchctl exec '*' grains.get release
  sed -i 's/^release: v2/release: v3/' '%s'
  orchctl run update --test
  orchctl run update

The states are in %s.
The web page shows runs as they happen. Your browser will warn of its self-signed certificate:

  %s
`

func story(ctx context.Context, f *fleet) (err error) {
	heading("Start a master and five minions")
	if err := errors.Join(f.start(ctx), ctx.Err()); err != nil {
		return err
	}
	if f.page, err = f.ask(ctx, "http", "page"); err != nil {
		return err
	}
	fmt.Println("The web page:", f.page)
	if err := f.show(ctx, "nodes"); err != nil {
		return err
	}
	heading("Apply release v1")
	if _, err := f.ask(ctx, "apply", "*"); err != nil {
		return err
	}
	fmt.Println("$ orchctl apply '*'")
	if err := f.prove("1.4.0", 0); err != nil {
		return err
	}
	if err := showReview(ctx, f); err != nil {
		return err
	}
	heading("Raise the pillar to v2, and update")
	if err := f.setRelease("v1", "v2"); err != nil {
		return err
	}
	if err := f.show(ctx, "run", "update"); err != nil {
		return err
	}
	heading("Ask each node's service")
	if err := f.prove("2.0.1", 1); err != nil {
		return err
	}
	return showRollback(ctx, f)
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }

//go:build lab

// Command lab starts, enters and ends labs by hand.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"

	"orch/test/lab"
)

const usage = `usage:
  lab up LAB NODE...              start a lab, of Debian 13 with ORCH_LAB_SUITE=trixie
  lab add LAB NODE...             boot more nodes
  lab exec LAB NODE [COMMAND]...  run a command, or a shell, in a node
  lab hub LAB COMMAND...          run a program of the host on the lab's network
  lab down LAB                    end a lab and remove all that it made`

func main() {
	err := run(os.Args[1:])
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Only the user's own command passes its status on.
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 || (args[0] == "down") != (len(args) == 2) {
		return errors.New(usage)
	}
	verb, name, rest := args[0], args[1], args[2:]
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	if verb == "up" {
		l, err := lab.Up(ctx, name, cmp.Or(lab.Suite(os.Getenv("ORCH_LAB_SUITE")), lab.Debian12), rest...)
		if err != nil {
			return err
		}
		for _, node := range rest {
			fmt.Println(node, l.Node(node).Address())
		}
		return nil
	}
	l, err := lab.Open(name)
	if err != nil {
		return err
	}
	switch verb {
	case "add":
		return l.Add(ctx, rest...)
	case "exec":
		if len(rest) == 1 {
			rest = append(rest, "bash")
		}
		return attach(l.Node(rest[0]).Command(context.Background(), rest[1:]...))
	case "hub":
		return attach(l.Hub(context.Background(), rest...))
	case "down":
		return l.Down()
	}
	return errors.New(usage)
}

// attach gives a command this process's terminal.
func attach(cmd *exec.Cmd) error {
	cmd.SysProcAttr = nil
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

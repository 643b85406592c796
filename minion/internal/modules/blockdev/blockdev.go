// Package blockdev makes file systems.
package blockdev

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the blockdev states.
func States() []state.Func {
	return state.Tentative(
		state.New("blockdev.formatted", "Make a file system on a device that holds nothing.", formatted).Without("inode_size", "lazy_itable_init", "fat"),
	)
}

type formattedArgs struct {
	Name  disk.Path `arg:"name,required" doc:"The device."`
	Type  string    `arg:"fs_type" default:"ext4" doc:"The type of file system."`
	Force bool      `arg:"force" doc:"Destroy another file system or a partition table that is on it."`
}

// content returns the type of what a device holds, or "".
func content(ctx context.Context, device string) (string, error) {
	// blkid says the same of a device that it cannot read as of one that is blank.
	file, err := os.Open(device)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err := file.Read(make([]byte, 4096)); err != nil {
		return "", fmt.Errorf("cannot read %s: %w", device, err)
	}
	out, err := process.Output(ctx, "blkid", "--probe", "--match-tag=TYPE", "--match-tag=PTTYPE", "--output=value", device)
	if exit, failed := errors.AsType[*process.ExitError](err); failed && exit.Code == 2 && exit.Stderr == "" {
		return "", nil
	}
	first, _, _ := strings.Cut(out, "\n")
	return first, err
}

func formatted(ctx context.Context, _ *function.Env, args formattedArgs) (state.Change, error) {
	device := string(args.Name)
	have, err := content(ctx, device)
	switch {
	case err != nil || have == args.Type:
		return state.None("%s holds %s", device, have), err
	case have != "" && !args.Force:
		return state.Change{}, fmt.Errorf("%s holds %s; set force to destroy that", device, have)
	}
	return state.Change{Summary: "make " + args.Type + " on " + device, Changes: value.NewDict("old", have, "new", args.Type),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			program, err := exec.LookPath("mkfs." + args.Type)
			if err == nil && have != "" {
				_, err = process.Output(ctx, "wipefs", "--all", device) // It refuses one that is mounted.
			}
			if err == nil {
				_, err = process.Output(ctx, program, device)
			}
			return err
		}}, nil
}

package service

import (
	"context"
	"os"
	"path/filepath"
	"slices"
)

func maskVerb(mask bool) string {
	if mask {
		return "mask"
	}
	return "unmask"
}

func isMasked(ctx context.Context, args maskArgs) (bool, error) {
	u, err := inspect(ctx, args.Name)
	return u.hasMask(args.Runtime), err
}

// isWanted reports whether a unit is enabled, which systemd does not say of one that is masked.
func isWanted(id string) bool {
	folders, _ := filepath.Glob("/etc/systemd/system/*.*.*") // The pattern is well formed.
	return slices.ContainsFunc(folders, func(folder string) bool {
		_, err := os.Lstat(filepath.Join(folder, id))
		return err == nil
	})
}

// hasMask looks at the link itself, because systemd shows only one of the two kinds of mask.
func (u unit) hasMask(runtime bool) bool {
	folder := "/etc/systemd/system"
	if runtime {
		folder = "/run/systemd/system"
	}
	target, _ := os.Readlink(filepath.Join(folder, u.id())) // What is not a link is not a mask.
	return target == os.DevNull
}

func setMask(ctx context.Context, args maskArgs, mask bool) error {
	u, err := inspect(ctx, args.Name)
	if err != nil {
		return err
	}
	arguments := []string{maskVerb(mask)}
	if args.Runtime {
		arguments = append(arguments, "--runtime")
	}
	_, err = systemctl(ctx, append(arguments, "--", u.id())...)
	return err
}

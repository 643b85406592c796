package etcd

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"orch/internal/kubernetes/quorum"
	"orch/internal/salt/value"
	"orch/master/internal/step"
)

// pieceSize is how much of a file one job carries.
const pieceSize = 4 << 20

// shelf is a node's folder of snapshots. It is worked with the shell, which a minion of any version has:
// the machines that an update replaces are the ones with the oldest minions.
type shelf struct {
	env          *step.Env
	node, folder string
}

// run runs a script in the folder. Values reach it only through its environment, given as names and values in turn.
func (s shelf) run(ctx context.Context, script, stdin string, variables ...any) (string, error) {
	environment := value.NewDict(append(variables, "FOLDER", s.folder, "LC_ALL", "C")...)
	script = `set -e; umask 077; mkdir -p "$FOLDER"; cd "$FOLDER"` + "\n" + script
	returned, err := s.env.Minions.Carry(ctx, s.node, "cmd.run_all", value.NewDict(
		"cmd", script, "shell", "/bin/sh", "python_shell", true, "env", environment, "stdin", stdin, "ignore_retcode", true))
	if err != nil {
		return "", err
	}
	result, _ := returned.(*value.Dict)
	if result.At("retcode") != 0 {
		return "", fmt.Errorf("%s on %s: %.500s", s.folder, s.node, value.Str(result.At("stderr")))
	}
	return value.Str(result.At("stdout")), nil
}

// names returns the names in the folder, which for snapshots is oldest first.
func (s shelf) names(ctx context.Context) ([]string, error) {
	listing, err := s.run(ctx, "ls", "")
	return strings.Split(listing, "\n"), err
}

// keep gives a snapshot a second name, which no later snapshot prunes, and leaves only so many such names.
func (s shelf) keep(ctx context.Context, name, kept string, count int) error {
	names, err := s.names(ctx)
	if err != nil {
		return err
	}
	if err := s.link(ctx, name, kept); err != nil {
		return err
	}
	older := slices.DeleteFunc(names, func(name string) bool { return !quorum.IsKept(name) })
	for _, name := range older[:max(len(older)+1-count, 0)] {
		if _, err := s.run(ctx, `rm -- "$NAME"`, "", "NAME", name); err != nil {
			return err
		}
	}
	return nil
}

// take copies a snapshot from another shelf, and then leaves only so many.
func (s shelf) take(ctx context.Context, from shelf, name string, count int) error {
	files, err := from.files(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(files, func(f file) bool { return f.name == name })
	if at < 0 {
		return fmt.Errorf("%s is no longer on %s", name, from.node)
	}
	if err := from.send(ctx, files[at], s, name); err != nil {
		return err
	}
	_, err = s.run(ctx, `ls -r | grep -x 'etcd-[0-9T.]*Z\.db' | tail -n "+$FIRST_OLD" | xargs -r rm --`, "", "FIRST_OLD", strconv.Itoa(count+1))
	return err
}

func (s shelf) link(ctx context.Context, name, second string) error {
	_, err := s.run(ctx, `ln -- "$NAME" "$SECOND"; sync .`, "", "NAME", name, "SECOND", second)
	return err
}

// file is one file of a shelf.
type file struct {
	name, sum string
	size      int
}

func (s shelf) files(ctx context.Context) (files []file, _ error) {
	listing, err := s.run(ctx, `for name in *; do
			[ -f "$name" ] || continue
			sum=$(sha256sum <"./$name")
			printf '%s/%s/%s/\n' "${sum%% *}" "$(wc -c <"./$name")" "$name"
		done`, "")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(listing) {
		fields := strings.Split(line, "/")
		if len(fields) != 4 {
			return nil, fmt.Errorf("%s on %s has a file with a line break in its name; rename it", s.folder, s.node)
		}
		size, err := strconv.Atoi(fields[1])
		if err != nil {
			return nil, fmt.Errorf("the size of %q on %s: %w", fields[2], s.node, err)
		}
		files = append(files, file{name: fields[2], sum: fields[0], size: size})
	}
	return files, nil
}

// copyTo gives another shelf the files that it lacks, and returns their names there. It replaces none.
func (s shelf) copyTo(ctx context.Context, heir shelf, files []file) (copied []string, _ error) {
	held, err := heir.files(ctx)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		wanted := f
		if slices.ContainsFunc(held, func(other file) bool { return other.name == f.name && other.sum != f.sum }) {
			wanted.name = fmt.Sprintf("%.8s-%s", f.sum, f.name)
		}
		switch same := slices.IndexFunc(held, func(other file) bool { return other.sum == f.sum }); {
		case slices.Contains(held, wanted):
			continue
		case same >= 0:
			err = heir.link(ctx, held[same].name, wanted.name)
		default:
			err = s.send(ctx, f, heir, wanted.name)
		}
		if err != nil {
			return copied, err
		}
		held, copied = append(held, wanted), append(copied, wanted.name)
	}
	return copied, nil
}

// send carries a file piece by piece. It gets its name only once it is whole and on disk.
func (s shelf) send(ctx context.Context, f file, heir shelf, name string) error {
	s.env.Say("copying %s to %s", f.name, heir.node)
	// As much stays free as is written, since etcd may be on the same disk.
	const begin = `: >.incoming
		free=$(df -Pk . | awk 'NR == 2 { print $4 }')
		[ "$free" -ge "$KIB" ] || { echo "it has $free KiB free, and needs $KIB; make room" >&2; exit 1; }`
	if _, err := heir.run(ctx, begin, "", "KIB", strconv.Itoa(2*f.size>>10)); err != nil {
		return err
	}
	for at := 0; at*pieceSize < f.size; at++ {
		piece, err := s.run(ctx, `dd if="$NAME" bs="$SIZE" skip="$AT" count=1 | gzip -1 | base64 -w0`, "",
			"NAME", f.name, "SIZE", strconv.Itoa(pieceSize), "AT", strconv.Itoa(at))
		if err != nil {
			return err
		}
		if _, err := heir.run(ctx, "base64 -d | gzip -d >>.incoming", piece); err != nil {
			return err
		}
	}
	const finish = `[ "$(sha256sum <.incoming)" = "$SUM  -" ] || { rm .incoming; echo "the copy of $NAME differs from it" >&2; exit 1; }
		sync .incoming; mv -- .incoming "$NAME"; sync .`
	_, err := heir.run(ctx, finish, "", "SUM", f.sum, "NAME", name)
	return err
}

package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

const hiddenDiff = "<show_changes=False>"

// placement holds the arguments that say where and how a whole file is written.
type placement struct {
	Name disk.Path `arg:"name,required" doc:"The file."`
	disk.Owner
	Mode           fileMode   `arg:"mode" doc:"The mode in octal, or keep for the source's. Without it an existing file keeps its own, and a new one that holds a secret gets 0600."`
	MakeDirs       bool       `arg:"makedirs" doc:"Create missing parent directories."`
	DirMode        *disk.Mode `arg:"dir_mode" doc:"Their mode; by default the file's, with search permission."`
	Create         bool       `arg:"create" default:"true" doc:"With false, a missing file stays missing."`
	FollowSymlinks bool       `arg:"follow_symlinks" default:"true" doc:"With false, a link is replaced instead of the file it points to."`
	ShowChanges    bool       `arg:"show_changes|show_diff" default:"true" doc:"With false, no diff is shown."`
	NewFileDiff    bool       `arg:"new_file_diff" doc:"Show a diff for a new file too."`
	Backup         string     `arg:"backup" doc:"With minion, the old file is kept under file_backup in the minion's cache."`
	CheckCmd       string     `arg:"check_cmd" doc:"A command that is given the path of the new content, and must succeed before the file is replaced."`
	TmpDir         string     `arg:"tmp_dir" doc:"Where the file for check_cmd goes."`
	TmpExt         string     `arg:"tmp_ext" doc:"The ending of that file's name."`
	Encoding       encoding   `arg:"encoding" doc:"Only utf-8 is supported."`

	// overDirectory lets the file replace a directory.
	overDirectory bool
	// merged says that the new content keeps some of the old.
	merged bool
	// secret says that the content holds one.
	secret bool
}

// fileMode is a mode, or the wish to keep the source's.
type fileMode struct {
	mode *disk.Mode
	keep bool
}

func (m *fileMode) UnmarshalArg(v any) error {
	if m.keep = strings.EqualFold(value.Str(v), "keep"); m.keep {
		return nil
	}
	m.mode = new(disk.Mode)
	return m.mode.UnmarshalArg(v)
}

type encoding bool

func (given *encoding) UnmarshalArg(v any) error {
	if name := strings.ToLower(value.Str(v)); name != "utf-8" && name != "utf8" {
		return fmt.Errorf("only utf-8 is supported, not %.40q", name)
	}
	*given = true
	return nil
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// lstat returns nil for a path that is not there.
func lstat(path string) (fs.FileInfo, error) {
	info, err := os.Lstat(path)
	if isMissing(err) {
		return nil, nil
	}
	return info, err
}

func isLink(info fs.FileInfo) bool { return info != nil && info.Mode().Type() == fs.ModeSymlink }

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// target returns the file that is to be written, and what is there now.
func (p placement) target() (path string, info fs.FileInfo, err error) {
	path = string(p.Name)
	if info, err = lstat(path); isLink(info) && p.FollowSymlinks {
		if path, err = disk.Resolve(path); err == nil {
			info, err = lstat(path)
		}
	}
	switch {
	case info == nil || info.Mode().IsRegular() || isLink(info):
		return path, info, err
	case !info.IsDir():
		return "", nil, fmt.Errorf("%s is not a regular file", p.Name)
	case p.overDirectory:
		return string(p.Name), nil, nil
	}
	return "", nil, fmt.Errorf("%s is a directory", p.Name)
}

// look compares the file with what load returns. With replace false, or with nil
// content, an existing file only has its owner and mode put right.
func (p placement) look(ctx context.Context, env *function.Env, replace bool, load func() (content, error)) (state.Change, error) {
	env.Await(string(p.Name))
	path, info, err := p.target()
	if err != nil {
		return state.Change{}, err
	}
	if info == nil && !p.Create {
		return state.None("%s is not there, and is not to be created", p.Name), nil
	}
	want, err := p.Perms(env, p.Mode.mode)
	if err != nil {
		return state.Change{}, err
	}
	var wanted content
	if info == nil || replace {
		if wanted, err = load(); err != nil {
			return state.Change{}, err
		}
	}
	if source, hasMode := wanted.(sourced); hasMode && p.Mode.keep {
		if info, err := source.Stat(); err == nil {
			want.Mode = new(disk.ModeOf(info.Mode()))
		}
	}
	if p.secret = p.secret || wanted != nil && wanted.holdsSecret(env); p.secret {
		if err := disk.NoteSecret(env, path, true); err != nil {
			return state.Change{}, err
		}
	}
	if info == nil {
		return p.create(ctx, env, path, wanted, want)
	}
	change, err := p.update(ctx, env, path, info, wanted, want)
	if p.secret {
		change.Warnings = exposure(path, info, want)
	}
	return change, err
}

func (p placement) update(ctx context.Context, env *function.Env, path string, info fs.FileInfo, wanted content, want disk.Perms) (_ state.Change, err error) {
	if isLink(info) && p.secret && want.Mode == nil {
		want = want.ForOwner()
	}
	changes := value.NewDict()
	same := wanted == nil
	if !same && !isLink(info) {
		if same, err = wanted.equals(ctx, path, info.Size()); err != nil {
			return state.Change{}, err
		}
	}
	if !same {
		diff, err := p.diff(ctx, env, path, info, wanted)
		if err == nil {
			err = p.tellWitness(ctx, env, path, info, wanted, diff)
		}
		if err != nil {
			return state.Change{}, err
		}
		changes.Set("diff", diff)
	}
	if p.Describe(want.Lacking(info), changes).Len() == 0 {
		return state.None("%s is in the correct state", p.Name), nil
	}
	change := state.Change{Summary: "update " + string(p.Name), Changes: changes}
	if same {
		change.Undo, change.Only = []undo.Subject{undo.Perms(path)}, path
		change.Apply = func(context.Context, *state.Outcome) error { return want.Set(path) }
		return change, nil
	}
	change.Undo = []undo.Subject{undo.Path(path)}
	draft := p.draft(&change, path, wanted, want)
	change.Apply = func(ctx context.Context, _ *state.Outcome) error { return p.write(ctx, env, draft, wanted) }
	return change, nil
}

// draft returns what change is to place, and lets that share its syncs with others where nothing could tell.
func (p placement) draft(change *state.Change, path string, wanted content, want disk.Perms) *disk.Draft {
	draft := &disk.Draft{Path: path, Want: want, Open: wanted.open}
	if p.CheckCmd == "" && wanted.isSmall() && !disk.IsKernelSetting(path) {
		change.Only, change.Draft = path, draft
	}
	return draft
}

func (p placement) create(ctx context.Context, env *function.Env, path string, wanted content, want disk.Perms) (state.Change, error) {
	if wanted == nil {
		wanted = literal("")
	}
	parents := want.WithMode(parentMode(p.DirMode, want.Mode))
	if p.secret && want.Mode == nil {
		want = want.ForOwner()
	}
	diff := "New file"
	change := state.Change{Summary: "create " + string(p.Name), Changes: value.NewDict("newfile", string(p.Name))}
	change.Undo = []undo.Subject{undo.Path(path)}
	if p.overDirectory {
		change.Undo = []undo.Subject{undo.Tree(path)}
	}
	err := wanted.available(ctx)
	if err == nil && p.NewFileDiff {
		diff, err = p.diff(ctx, env, path, nil, wanted)
		change.Changes = value.NewDict("diff", diff)
	}
	if err == nil {
		err = p.tellWitness(ctx, env, path, nil, wanted, diff)
	}
	draft := p.draft(&change, path, wanted, want)
	change.Apply = func(ctx context.Context, done *state.Outcome) error {
		if p.overDirectory && isDir(path) {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
		if err := needParent(path, p.MakeDirs, parents); err != nil {
			return err
		}
		if err := p.write(ctx, env, draft, wanted); err != nil {
			return err
		}
		done.Changes = p.Describe(want, value.NewDict("diff", diff))
		return nil
	}
	return change, err
}

// parentMode is dirMode, or else the file's mode with search permission for whoever has any other.
func parentMode(dirMode, mode *disk.Mode) *disk.Mode {
	if dirMode != nil || mode == nil {
		return dirMode
	}
	bits := *mode & 0o777
	return new(bits | (bits>>1|bits>>2)&0o111)
}

// needParent is called when applying, not when looking, because an earlier state may make the directory.
func needParent(path string, makeDirs bool, want disk.Perms) error {
	dir := filepath.Dir(path)
	if makeDirs {
		return disk.MakeDirs(dir, want)
	}
	if !isDir(dir) {
		return fmt.Errorf("the directory %s is not there; create it, or set makedirs", dir)
	}
	return nil
}

func (p placement) diff(ctx context.Context, env *function.Env, path string, info fs.FileInfo, wanted content) (string, error) {
	var before string
	switch {
	case !p.ShowChanges:
		return hiddenDiff, nil
	case p.secret:
		return disk.Withheld, nil
	case isLink(info):
		return "Replace symbolic link with regular file", nil
	case info != nil:
		old, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer old.Close()
		if before, err = disk.Head(old); err != nil {
			return "", err
		}
	}
	if len(before) > disk.MaxDiff {
		return disk.Diff(before, ""), nil // No need to fetch the source.
	}
	var after string
	err := withReader(ctx, wanted, func(reader io.Reader) (err error) {
		after, err = disk.Head(reader)
		return err
	})
	return disk.SafeDiff(env, path, before, after), err
}

func (p placement) write(ctx context.Context, env *function.Env, draft *disk.Draft, wanted content) error {
	path := draft.Path
	if p.CheckCmd != "" {
		if err := p.check(ctx, env, wanted, draft.Want); err != nil {
			return err
		}
	}
	if p.Backup == "minion" || p.Backup == "both" {
		if err := backUp(env, path); err != nil {
			return fmt.Errorf("cannot back up %s: %w", path, err)
		}
	}
	if err := draft.Place(ctx, syncInJob(env)); err != nil {
		return err
	}
	if source, isSourced := wanted.(sourced); isSourced {
		source.WrittenTo(path)
	}
	if p.merged {
		return nil
	}
	return disk.NoteSecret(env, path, p.secret)
}

func (p placement) check(ctx context.Context, env *function.Env, wanted content, want disk.Perms) error {
	candidate, err := os.CreateTemp(p.TmpDir, "orch-check-*"+p.TmpExt)
	if err != nil {
		return err
	}
	defer os.Remove(candidate.Name())
	if err := candidate.Close(); err != nil {
		return err
	}
	// Others may not read it here: the real directory may be what keeps them out.
	want = want.ForOwner()
	if err := withReader(ctx, wanted, func(reader io.Reader) error { return disk.Write(candidate.Name(), reader, want) }); err != nil {
		return err
	}
	command := process.Shell(strings.TrimSpace(p.CheckCmd) + " " + shellquote.Join(candidate.Name()))
	if shell, known := env.Grains.At("shell").(string); known {
		command.Argv[0] = shell
	}
	if _, err := command.Output(ctx); err != nil {
		return fmt.Errorf("check_cmd refused the new content, so %s is unchanged: %w", p.Name, err)
	}
	return nil
}

func backUp(env *function.Env, path string) error {
	info, err := lstat(path)
	if info == nil || !info.Mode().IsRegular() {
		return err
	}
	backup := filepath.Join(env.Node.CacheDir(), "file_backup", path) + time.Now().UTC().Format("_2006-01-02T15:04:05.000000")
	if err := os.MkdirAll(filepath.Dir(backup), 0o700); err != nil {
		return err
	}
	perms, err := permsOfCopy(env, path)
	if err != nil {
		return err
	}
	return copyFile(path, backup, perms)
}

// syncInJob has a folder synced once for all that the job writes there.
func syncInJob(env *function.Env) func(dir string) error {
	return func(dir string) error { return undo.SyncLater(env, dir) }
}

func copyFile(from, to string, want disk.Perms) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return disk.Write(to, source, want)
}

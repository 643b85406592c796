// Package archive extracts tar and zip files, and never writes outside the directory that it is given.
package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/state"
)

const (
	maxMembers = 1_000_000
	// trimmedOutput is how many names are reported when trim_output is just true.
	trimmedOutput = 100
)

// States returns the archive states.
func States() []state.Func {
	return []state.Func{
		state.New("archive.extracted", "Extract a zip, or a tar that is plain or packed by gzip, bzip2, xz or zstd, unless its files are there.", extracted).
			Without("password", "signature", "source_hash_sig", "signed_by_any", "signed_by_all"),
	}
}

type extractedArgs struct {
	Name disk.Path `arg:"name,required" doc:"The directory to extract into."`
	fetch.Request
	disk.Owner
	Format       string    `arg:"archive_format" doc:"tar or zip; by default what the source's name says."`
	Options      options   `arg:"options" doc:"Of tar's options: --strip-components, --exclude and --no-same-owner."`
	IfMissing    disk.Path `arg:"if_missing" doc:"Do nothing if this path exists."`
	Toplevel     bool      `arg:"enforce_toplevel" default:"true" doc:"Refuse an archive that is not all in one directory."`
	OwnershipOn  disk.Path `arg:"enforce_ownership_on" doc:"The path that user and group apply to; by default all that is extracted."`
	Overwrite    bool      `arg:"overwrite" doc:"Extract every time."`
	HashUpdate   bool      `arg:"source_hash_update" doc:"Extract again when the files came from an archive with another hash."`
	SkipListing  bool      `arg:"skip_files_list_verify" doc:"Do not look for missing files while the hash is the one last extracted."`
	Force        bool      `arg:"force" doc:"Remove what is of the wrong type, such as a file where a directory goes."`
	Clean        bool      `arg:"clean" doc:"Before extracting, remove the archive's top-level paths."`
	CleanParent  bool      `arg:"clean_parent" doc:"Before extracting, remove the whole directory."`
	ExtractPerms bool      `arg:"extract_perms" default:"true" doc:"With false, a zip's modes are ignored."`
	TrimOutput   any       `arg:"trim_output" doc:"Report only this many names; true is 100."`
	ListOptions  any       `arg:"list_options" doc:"Accepted and ignored: no other program lists the archive."`
	UseUnzip     any       `arg:"use_cmd_unzip" doc:"Accepted and ignored: no other program extracts it."`
}

// job is one look at an archive and its directory.
type job struct {
	extractedArgs
	env     *function.Env
	source  *fetch.File
	owner   disk.Perms
	owners  map[disk.Owner]disk.Perms
	members []member
	sum     string
}

func extracted(ctx context.Context, env *function.Env, args extractedArgs) (state.Change, error) {
	if info, err := os.Stat(string(args.Name)); err == nil && !info.IsDir() {
		return state.Change{}, fmt.Errorf("%s exists and is not a directory", args.Name)
	}
	if _, err := os.Stat(string(args.IfMissing)); err == nil {
		return state.None("%s exists", args.IfMissing), nil
	}
	if args.CleanParent && (args.Clean || args.Name == "/") {
		return state.Change{}, errors.New("clean_parent cannot be used with clean, or on /")
	}
	owner, err := args.Perms(env, nil)
	if err != nil {
		return state.Change{}, err
	}
	source, err := fetch.Find(ctx, env, args.Request)
	if err != nil {
		return state.Change{}, err
	}
	j := &job{extractedArgs: args, env: env, source: source, owner: owner, owners: map[disk.Owner]disk.Perms{}}
	j.Format = strings.ToLower(cmp.Or(j.Format, guessFormat(source.Base())))
	if j.Format != "tar" && j.Format != "zip" {
		return state.Change{}, fmt.Errorf("%s is not known to be a tar or a zip; set archive_format to one of these", source)
	}
	if j.Format == "zip" && j.Options.junkPaths {
		return state.Change{}, errors.New("unzip's option -j is not supported")
	}
	change, err := j.look(ctx)
	if failure := err; failure != nil && env.Test && !source.IsLocal() {
		// As in Salt this is no failure yet: an earlier state may be what brings the source within reach.
		change, err = state.Change{Summary: "extract " + source.String(), Warnings: []string{failure.Error()},
			Apply: func(context.Context, *state.Outcome) error { return failure }}, nil
	}
	return source.CloseAfter(change), err
}

func (j *job) look(ctx context.Context) (state.Change, error) {
	sum, err := j.source.Sum(ctx)
	if err != nil {
		return state.Change{}, err
	}
	j.sum = sum.Hex
	j.env.Memo.Store(wantedRecord(j.record()), true)
	last, err := disk.Read(j.record())
	if err != nil {
		return state.Change{}, err
	}
	if j.SkipListing && last == j.sum {
		return state.None("%s has been extracted before", j.source), nil
	}
	if err := j.list(ctx); err != nil {
		return state.Change{}, err
	}
	lacking, wrong, err := j.compare()
	if err == nil && !lacking && len(wrong) == 0 && j.HashUpdate {
		lacking, err = j.isOutdated(ctx, last)
	}
	switch {
	case err != nil:
		return state.Change{}, err
	case len(wrong) > 0 && !j.Force && !j.Clean && !j.CleanParent:
		return state.Change{}, fmt.Errorf("%s is not of the type that the archive has; set force to replace it", filepath.Join(string(j.Name), wrong[0]))
	case lacking || len(wrong) > 0 || j.Overwrite:
		return state.Change{Summary: fmt.Sprintf("extract %s to %s", j.source, j.Name), Undo: j.subjects(wrong),
			Apply: func(ctx context.Context, done *state.Outcome) error { return j.apply(ctx, wrong, done) }}, nil
	case last == "" && j.HashUpdate && !j.env.Test: // The files came some other way, and the next hash must still count as new.
		if err := j.remember(); err != nil {
			return state.Change{}, err
		}
	}
	if lacks, err := j.enforceOwner(false); err != nil || !lacks {
		return state.None("all files of %s are there", j.source), err
	}
	return state.Change{Summary: "set the owner of the files in " + string(j.Name), Changes: value.NewDict("updated ownership", true), Undo: j.ownedSubjects(),
		Apply: func(context.Context, *state.Outcome) error {
			_, err := j.enforceOwner(true)
			return err
		}}, nil
}

// each visits the members that the options leave in.
func (j *job) each(ctx context.Context, visit visitor) error {
	archive, err := j.source.Open(ctx)
	if err != nil {
		return err
	}
	defer archive.Close()
	read := readTar
	if j.Format == "zip" {
		read = readZip
	}
	err = read(archive, func(m member, content io.Reader) (err error) {
		if m.written, err = j.Options.place(m.written); m.written == "" || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		m.name = path.Clean(m.written)
		if m.kind.IsRegular() && m.target != "" {
			if m.target, err = j.Options.place(m.target); m.target == "" {
				return cmp.Or(err, fmt.Errorf("%q is a hard link to a file that is left out", m.name))
			}
		}
		return visit(m, content)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", j.source, err)
	}
	return nil
}

// list reads the whole archive, so that a bad one is refused before anything is written.
func (j *job) list(ctx context.Context) error {
	topDirs, looseFiles, links := map[string]bool{}, false, map[string]bool{}
	err := j.each(ctx, func(m member, _ io.Reader) error {
		if len(j.members) == maxMembers {
			return fmt.Errorf("it has more than %d members", maxMembers)
		}
		for dir := path.Dir(m.name); dir != "."; dir = path.Dir(dir) {
			if links[dir] {
				return fmt.Errorf("%q would be written through the link %q", m.name, dir)
			}
		}
		top, _, nested := strings.Cut(m.written, "/")
		if m.kind == fs.ModeSymlink {
			links[m.name] = true
		} else if m.kind.IsDir() && !nested || nested && j.Format == "zip" {
			topDirs[top] = true
		}
		looseFiles = looseFiles || m.kind.IsRegular() && !nested
		j.members = append(j.members, member{written: m.written, name: m.name, kind: m.kind})
		return nil
	})
	switch {
	case err != nil:
		return err
	case len(j.members) == 0:
		return fmt.Errorf("%s holds nothing to extract", j.source)
	case j.Toplevel && (looseFiles || len(topDirs) > 1):
		return fmt.Errorf("%s is not all in one directory; set enforce_toplevel to false to extract it anyway", j.source)
	}
	return nil
}

// compare reports whether any member is missing, and which are there as another type.
func (j *job) compare() (lacking bool, wrong []string, err error) {
	for _, m := range j.members {
		if m.name == "." {
			continue
		}
		info, err := os.Lstat(filepath.Join(string(j.Name), m.name))
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
			lacking = true
		case err != nil:
			return false, nil, err
		case info.Mode().Type() != m.kind:
			wrong = append(wrong, m.name)
		}
	}
	return lacking, wrong, nil
}

// tops returns the first parts of the members' names.
func (j *job) tops() []string {
	tops := map[string]bool{}
	for _, m := range j.members {
		if top, _, _ := strings.Cut(m.name, "/"); top != "." {
			tops[top] = true
		}
	}
	return slices.Sorted(maps.Keys(tops))
}

func (j *job) apply(ctx context.Context, remove []string, done *state.Outcome) error {
	name := string(j.Name)
	if j.Clean {
		remove = j.tops()
	}
	if inside, found := strings.CutPrefix(j.source.LocalPath(), name+"/"); found {
		top, _, _ := strings.Cut(inside, "/")
		if j.CleanParent || slices.Contains(remove, top) {
			return fmt.Errorf("cleaning would remove the archive %s itself; keep it elsewhere", j.source)
		}
	}
	if j.CleanParent {
		if err := os.RemoveAll(name); err != nil {
			return err
		}
	}
	changes := value.NewDict()
	if _, err := os.Stat(name); err != nil {
		changes.Set("directories_created", value.NewList(name+"/"))
	}
	if err := disk.MakeDirs(name, disk.Perms{UID: j.owner.UID}); err != nil {
		return err
	}
	root, err := os.OpenRoot(name)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range remove {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	if err := j.extract(ctx, root); err != nil {
		return err
	}
	changes.Set("extracted_files", j.names())
	done.Changes = changes
	if _, err := j.enforceOwner(true); err != nil {
		return err
	}
	return j.remember()
}

func (j *job) names() *value.List {
	limit, isNumber := j.TrimOutput.(int)
	if j.TrimOutput == true {
		limit = trimmedOutput
	} else if !isNumber || limit <= 0 {
		limit = len(j.members)
	}
	names := value.NewList()
	for _, m := range j.members[:min(limit, len(j.members))] {
		names.Append(m.name)
	}
	return names
}

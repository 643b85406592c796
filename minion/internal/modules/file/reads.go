package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/process"
)

type pathArgs struct {
	Path string `arg:"path,required" doc:"The path."`
}

func (a pathArgs) path() string { return disk.ExpandHome(a.Path) }

// reads defines a function that needs nothing but its arguments.
func reads[A any](name, doc string, call func(A) (any, error)) function.Func {
	return function.Reads(name, doc, func(_ context.Context, _ *function.Env, args A) (any, error) { return call(args) })
}

func readFunctions() []function.Func {
	return []function.Func{
		reads("file.file_exists", "Report whether a path is a regular file, or links to one.", isKind(os.Stat, 0)),
		reads("file.directory_exists", "Report whether a path is a directory, or links to one.", isKind(os.Stat, fs.ModeDir)),
		reads("file.is_link", "Report whether a path is a symbolic link.", isKind(os.Lstat, fs.ModeSymlink)),
		reads("file.path_exists_glob", "Report whether anything matches a glob.", func(a pathArgs) (any, error) {
			found, err := filepath.Glob(a.path())
			return len(found) > 0, err
		}),
		reads("file.read", "Return a file's content.", read),
		reads("file.readdir", "Return the names in a directory.", readDir),
		reads("file.readlink", "Return what a link points to.", readLink),
		reads("file.stats", "Return a file's type, owner, mode, size and times.", stats),
		reads("file.get_mode", "Return a file's mode.", stat("mode")),
		reads("file.get_user", "Return the name of a file's owner.", stat("user")),
		reads("file.get_group", "Return the name of a file's group.", stat("group")),
		reads("file.get_uid", "Return the ID of a file's owner.", stat("uid")),
		reads("file.get_gid", "Return the ID of a file's group.", stat("gid")),
		reads("file.get_hash", "Return a file's hash.", getHash),
		reads("file.get_sum", "Another name for file.get_hash.", getHash),
		reads("file.check_hash", "Report whether a file has a hash.", checkHash),
		reads("file.search", "Report whether a regular expression matches in a file.", searchFile),
		reads("file.contains", "Report whether a file holds a text.", contains),
		reads("file.contains_regex", "Report whether a regular expression matches in a line of a file.", containsRegex),
		reads("file.join", "Join the parts of a path.", join),
		reads("file.basename", "Return what follows a path's last slash.", func(a pathArgs) (any, error) {
			_, name := filepath.Split(a.Path)
			return name, nil
		}),
		reads("file.dirname", "Return what precedes a path's last slash.", func(a pathArgs) (any, error) {
			dir, _ := filepath.Split(a.Path)
			if trimmed := strings.TrimRight(dir, "/"); trimmed != "" {
				return trimmed, nil
			}
			return dir, nil
		}),
		reads("file.normpath", "Return a path without doubled slashes and dots.", func(a pathArgs) (any, error) { return filepath.Clean(a.Path), nil }),
		function.Reads("file.find", "Return the paths below a directory that pass some tests.", find),
		function.Reads("file.grep", "Run grep on files, and return its pid, retcode, stdout and stderr.", grep),
	}
}

func isKind(stat func(string) (fs.FileInfo, error), kind fs.FileMode) func(pathArgs) (any, error) {
	return func(a pathArgs) (any, error) {
		info, err := stat(a.path())
		return err == nil && info.Mode().Type() == kind, nil
	}
}

type readArgs struct {
	pathArgs
	Binary bool `arg:"binary" doc:"Return bytes."`
}

func read(a readArgs) (any, error) {
	text, err := readText(a.path())
	if a.Binary {
		return value.Bytes(text), err
	}
	return text, err
}

func readDir(a pathArgs) (any, error) {
	entries, err := os.ReadDir(a.path())
	names := value.NewList(".", "..")
	for _, entry := range entries {
		names.Append(entry.Name())
	}
	return names, err
}

type readLinkArgs struct {
	pathArgs
	Canonicalize bool `arg:"canonicalize" doc:"Follow every link to the end."`
}

func readLink(a readLinkArgs) (any, error) {
	if a.Canonicalize {
		return filepath.EvalSymlinks(a.path())
	}
	return os.Readlink(a.path())
}

type statArgs struct {
	pathArgs
	FollowSymlinks bool `arg:"follow_symlinks" default:"true" doc:"Describe what a link points to."`
}

type statsArgs struct {
	pathArgs
	HashType       string `arg:"hash_type" doc:"Add the file's hash of this type, as sum."`
	FollowSymlinks bool   `arg:"follow_symlinks" default:"true" doc:"Describe what a link points to."`
}

func stat(key string) func(statArgs) (any, error) {
	return func(a statArgs) (any, error) {
		all, err := describe(a.path(), a.FollowSymlinks)
		return all.At(key), err
	}
}

func stats(a statsArgs) (any, error) {
	all, err := describe(a.path(), a.FollowSymlinks)
	if err != nil || a.HashType == "" {
		return all, err
	}
	sum, err := fetch.SumOfFile(a.path(), a.HashType)
	all.Set("sum", sum.Hex)
	return all, err
}

func describe(path string, follow bool) (*value.Dict, error) {
	info, err := os.Stat(path)
	if err != nil || !follow {
		if info, err = os.Lstat(path); err != nil {
			return nil, err
		}
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		if target, err = disk.Resolve(path); err != nil {
			return nil, err
		}
	}
	raw := info.Sys().(*syscall.Stat_t)
	seconds := func(t syscall.Timespec) float64 { return time.Duration(t.Nano()).Seconds() }
	_, kind := kindOf(info.Mode())
	return value.NewDict(
		"inode", int(raw.Ino), "uid", int(raw.Uid), "gid", int(raw.Gid), "group", groupName(int(raw.Gid)), "user", userName(int(raw.Uid)),
		"atime", seconds(raw.Atim), "mtime", seconds(raw.Mtim), "ctime", seconds(raw.Ctim),
		"size", int(info.Size()), "mode", disk.ModeOf(info.Mode()).String(), "type", kind, "target", target,
	), nil
}

func userName(id int) string {
	if account, err := user.LookupId(strconv.Itoa(id)); err == nil {
		return account.Username
	}
	return strconv.Itoa(id)
}

func groupName(id int) string {
	if group, err := user.LookupGroupId(strconv.Itoa(id)); err == nil {
		return group.Name
	}
	return strconv.Itoa(id)
}

type getHashArgs struct {
	pathArgs
	Type string `arg:"form" default:"sha256" doc:"md5, sha1, sha224, sha256, sha384 or sha512."`
}

func getHash(a getHashArgs) (any, error) {
	sum, err := fetch.SumOfFile(a.path(), a.Type)
	return sum.Hex, err
}

type checkHashArgs struct {
	pathArgs
	Hash string `arg:"file_hash,required" doc:"HEX or TYPE=HEX."`
}

func checkHash(a checkHashArgs) (any, error) {
	wanted, valid := fetch.ParseSum(a.Hash)
	if !valid {
		return nil, fmt.Errorf("%.140q is not a hash such as sha256=HEX", a.Hash)
	}
	got, err := fetch.SumOfFile(a.path(), wanted.Type)
	return got == wanted, err
}

type searchArgs struct {
	pathArgs
	Pattern         string     `arg:"pattern,required" doc:"A regular expression, as Python reads it."`
	Flags           regexFlags `arg:"flags" default:"8" doc:"A list such as [IGNORECASE, MULTILINE]; by default MULTILINE."`
	BufferSize      any        `arg:"bufsize" doc:"Accepted and ignored: the whole file is always searched."`
	IgnoreIfMissing bool       `arg:"ignore_if_missing" doc:"A missing file is no error, and does not match."`
	Multiline       bool       `arg:"multiline" doc:"Add MULTILINE to the flags."`
}

func searchFile(a searchArgs) (any, error) {
	text, err := readText(a.path())
	if isMissing(err) && a.IgnoreIfMissing {
		return false, nil
	} else if err != nil {
		return nil, err
	}
	if a.Multiline {
		a.Flags |= multiline
	}
	return search(a.Pattern, a.Flags, text)
}

type containsArgs struct {
	pathArgs
	Text string `arg:"text,required" doc:"The text."`
}

func contains(a containsArgs) (any, error) {
	text, err := readText(a.path())
	return err == nil && strings.Contains(text, strings.TrimSpace(a.Text)), unlessMissing(err)
}

type containsRegexArgs struct {
	pathArgs
	Regex string `arg:"regex,required" doc:"A regular expression, as Python reads it."`
	Strip string `arg:"lchar" doc:"Characters to strip from the start of each line."`
}

func containsRegex(a containsRegexArgs) (any, error) {
	text, err := readText(a.path())
	if err != nil {
		return false, unlessMissing(err)
	}
	lines := splitLines(text)
	for i, line := range lines {
		lines[i] = strings.TrimLeft(line, a.Strip)
	}
	return search(a.Regex, multiline, strings.Join(lines, ""))
}

type joinArgs struct {
	Parts []string `arg:"*parts" doc:"The parts. An absolute one starts afresh."`
}

func join(a joinArgs) (any, error) {
	path := ""
	for _, part := range a.Parts {
		switch {
		case strings.HasPrefix(part, "/"):
			path = ""
		case path != "" && !strings.HasSuffix(path, "/"):
			path += "/"
		}
		path += part
	}
	return path, nil
}

type grepArgs struct {
	pathArgs
	Pattern string   `arg:"pattern,required" doc:"The pattern, as grep reads it."`
	Options []string `arg:"*opts" doc:"Options for grep, such as -i."`
}

func grep(ctx context.Context, _ *function.Env, a grepArgs) (any, error) {
	paths, err := filepath.Glob(a.path())
	if err != nil || paths == nil {
		paths = []string{a.path()}
	}
	argv := []string{"grep"}
	for _, option := range a.Options {
		if !strings.HasPrefix(option, "-") {
			return nil, errors.New("each option for grep must start with a dash, as -A2 does")
		}
		argv = append(argv, option)
	}
	result, err := process.Command{Argv: append(append(argv, "-e", a.Pattern, "--"), paths...)}.Run(ctx)
	all := value.NewDict("pid", result.PID, "retcode", result.Code,
		"stdout", strings.TrimRight(result.Stdout, "\n"), "stderr", strings.TrimRight(result.Stderr, "\n"))
	if err == nil && result.Code != 0 {
		err = &function.Failed{Value: all, Reason: fmt.Sprintf("grep exited with status %d", result.Code)}
	}
	return all, err
}

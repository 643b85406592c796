package builtin

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/sls"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

type saltenvArg struct {
	Saltenv any `arg:"saltenv" doc:"Only the job's own."`
}

type listArgs struct {
	saltenvArg
	Prefix string `arg:"prefix"`
}

// treeFunctions read the tree behind salt://.
func treeFunctions() []function.Func {
	exists := func(name, what string, wanted func(fs.FileInfo) bool) function.Func {
		return reads("slsutil."+name, "Report whether the state tree has this "+what+".", func(env *function.Env, a struct {
			Path string `arg:"path,required"`
			saltenvArg
		}) (any, error) {
			info, err := fs.Stat(env.Files, a.Path)
			if source.IsUnreadable(err) {
				return nil, err
			}
			return err == nil && wanted(info), nil
		})
	}
	return []function.Func{
		exists("file_exists", "file", func(info fs.FileInfo) bool { return !info.IsDir() }),
		exists("dir_exists", "folder", fs.FileInfo.IsDir),
		exists("path_exists", "file or folder", func(fs.FileInfo) bool { return true }),
		reads("slsutil.findup", "Return the first of some names that a folder of the state tree has, or one above it.", findUp),
		reads("cp.list_master", "Return the files of the state tree.", func(env *function.Env, a listArgs) (any, error) {
			names, err := listTree(env.Files, a.Prefix, false)
			return value.ListOf(names), err
		}),
		reads("cp.list_master_dirs", "Return the folders of the state tree.", func(env *function.Env, a listArgs) (any, error) {
			names, err := listTree(env.Files, a.Prefix, true)
			return value.ListOf(names), err
		}),
		reads("cp.list_states", "Return the SLS names of the state tree.", func(env *function.Env, _ saltenvArg) (any, error) {
			return value.ListOf(sls.Names(env.Files)), nil
		}),
		reads("cp.hash_file", "Return the SHA-256 of a salt:// file, as hsum, or an empty text if there is none.", hashFile),
		reads("cp.get_file_str", "Return the text of a salt:// file, or false if there is none.", func(env *function.Env, a fileArgs) (any, error) {
			_, text, err := readTree(env, a.URL)
			if errors.Is(err, fs.ErrNotExist) {
				return false, nil
			}
			return text, err
		}),
	}
}

type fileArgs struct {
	URL string `arg:"path,required"`
	saltenvArg
}

func treePath(env *function.Env, url string) (string, error) {
	name, inTree := strings.CutPrefix(url, "salt://")
	if !inTree {
		return "", fmt.Errorf("%q is not a salt:// address; the module file reads a node's own files", url)
	}
	name, escaped := strings.CutPrefix(name, "|")
	var saltenv string
	if !escaped {
		name, saltenv, _ = strings.Cut(name, "?saltenv=")
	}
	if err := environment.Own(env.Environment, environment.StatesArgument, saltenv); err != nil && env.Environment != nil {
		return "", fmt.Errorf("%s: %w", url, err)
	}
	return strings.TrimPrefix(path.Clean("/"+name), "/"), nil
}

func readTree(env *function.Env, url string) (name, text string, err error) {
	if err := env.Reported.CheckPath(url, ""); err != nil {
		return "", "", err
	}
	if name, err = treePath(env, url); err != nil {
		return "", "", err
	}
	data, err := fs.ReadFile(env.Files, name)
	return name, string(data), err
}

func hashFile(env *function.Env, a fileArgs) (any, error) {
	name, err := treePath(env, a.URL)
	if err != nil {
		return nil, err
	}
	sum, err := sha256Of(env.Files, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return value.NewDict("hash_type", "sha256", "hsum", sum), err
}

func sha256Of(files fs.FS, name string) (string, error) {
	if hasher, knows := files.(function.Hasher); knows {
		return hasher.Hash(name)
	}
	file, err := files.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func listTree(files fs.FS, prefix string, folders bool) (names []string, err error) {
	prefix = strings.Trim(prefix, "/")
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case strings.HasPrefix(name, prefix) && entry.IsDir() == folders:
			names = append(names, name)
		case entry.IsDir() && !strings.HasPrefix(name, prefix) && !strings.HasPrefix(prefix, name):
			return fs.SkipDir
		}
		return err
	})
	slices.Sort(names)
	return names, err
}

func findUp(env *function.Env, a struct {
	Start string   `arg:"startpath"`
	Names []string `arg:"filenames,required"`
	saltenvArg
}) (any, error) {
	folder := path.Clean(a.Start)
	if _, err := fs.Stat(env.Files, folder); source.IsUnreadable(err) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("slsutil.findup: the state tree has no %s", a.Start)
	}
	for ; ; folder = path.Dir(folder) {
		for _, name := range a.Names {
			if _, err := fs.Stat(env.Files, path.Join(folder, name)); err == nil {
				return path.Join(folder, name), nil
			} else if source.IsUnreadable(err) {
				return nil, err
			}
		}
		if folder == path.Dir(folder) {
			return nil, fmt.Errorf("slsutil.findup: none of %q is in %q or above it", a.Names, a.Start)
		}
	}
}

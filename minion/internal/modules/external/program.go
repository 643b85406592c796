package external

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"orch/internal/salt/function"
	"orch/internal/salt/python/outline"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
)

// protocol is the version of the requests. It rises only if a program could misread them.
const protocol = 1

// program is an executable of the tree, and one of its functions.
type program struct {
	file     string // in the tree
	function string
}

// find returns the executable in folder whose name, less any extension, is name's module.
func find(env *function.Env, folder, name string) (*program, error) {
	module, called, _ := strings.Cut(name, ".")
	if env.Files == nil || called == "" {
		return nil, nil
	}
	entries, err := fs.ReadDir(env.Files, folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var refusal error
	for _, entry := range entries {
		if strings.TrimSuffix(entry.Name(), path.Ext(entry.Name())) != module {
			continue
		}
		file := path.Join(folder, entry.Name())
		switch info, err := fs.Stat(env.Files, file); {
		case err != nil:
			return nil, err
		case info.IsDir(), path.Ext(file) == ".py" && !isProgram(env.Files, file):
		case info.Mode()&0o111 == 0:
			refusal = fmt.Errorf("%s needs %s, which is not executable; chmod +x it", name, file)
		default:
			return &program{file, called}, nil
		}
	}
	return nil, refusal
}

// isProgram tells a program, also one that is not executable yet, from one of Salt's Python modules.
func isProgram(files fs.FS, name string) bool {
	data, _ := fs.ReadFile(files, name)
	return outline.IsProgram(0o755, string(data))
}

// ask returns the program's answer, also when that is an error. more holds keys and values for the request.
func (p *program) ask(ctx context.Context, env *function.Env, phase string, more ...any) (*value.Dict, error) {
	pillar, err := env.ReadPillar()
	if err != nil {
		return nil, fmt.Errorf("%s is given the pillar, and %w", p.file, err)
	}
	request := value.NewDict("protocol", protocol, "phase", phase, "function", p.function)
	request.Update(value.NewDict(more...))
	request.Update(value.NewDict("id", env.ID, "test", env.Test, "grains", env.Grains, "pillar", pillar))
	input, err := value.JSON(request)
	if err != nil {
		return nil, err
	}
	executable, err := p.install(env)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.file, err)
	}
	result, err := process.Command{Argv: []string{executable}, Stdin: string(input) + "\n", Confined: env.Test}.Run(ctx)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOEXEC) {
		return nil, fmt.Errorf("%s cannot start: its first line must be #! and an interpreter that this node has, with no BOM or CRLF: %w", p.file, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", p.file, err)
	}
	parsed, _ := value.ParseJSON([]byte(result.Stdout))
	answer, isObject := parsed.(*value.Dict)
	switch {
	case value.Truthy(answer.At("error")):
		return answer, fmt.Errorf("%s: %s", p.file, value.Str(answer.At("error")))
	case result.Code != 0:
		return answer, fmt.Errorf("%s exited with status %d: %.2000s", p.file, result.Code, strings.TrimSpace(result.Stderr))
	case !isObject:
		return nil, fmt.Errorf("%s must print one JSON object, but printed %.200q", p.file, env.Secrets.Mask(result.Stdout))
	}
	return answer, nil
}

// install returns a file on the node with the program's content.
func (p *program) install(env *function.Env) (string, error) {
	if env.Node == nil {
		return "", errors.New("a tree's programs run only on a node")
	}
	content, err := fs.ReadFile(env.Files, p.file)
	if err != nil {
		return "", err
	}
	folder := filepath.Join(env.Node.CacheDir(), "programs", fmt.Sprintf("%x", sha256.Sum256(content)))
	executable := filepath.Join(folder, path.Base(p.file))
	if _, err := os.Stat(executable); err == nil {
		return executable, nil
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	// A child forked meanwhile would hold the file open for writing, and then it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return executable, renameio.WriteFile(executable, content, 0o700, renameio.WithTempDir(folder))
}

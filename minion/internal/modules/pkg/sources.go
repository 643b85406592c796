package pkg

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"orch/minion/internal/fetch"
	"orch/minion/internal/process"
)

// pinToFiles has each request for a package file ask for that file's version, if some version is installed.
func (in installation) pinToFiles(ctx context.Context, installed *inventory) error {
	for i, r := range in.requests {
		if r.source == "" || installed.versions[r.name] == nil {
			continue
		}
		version, err := in.versionOfFile(ctx, r)
		if err != nil {
			return err
		}
		in.requests[i].version, in.requests[i].conditions = version, []condition{{"=", version}}
	}
	return nil
}

func (in installation) versionOfFile(ctx context.Context, r request) (string, error) {
	file, err := in.download(ctx, r, in.env.Node.CacheDir())
	if err != nil {
		return "", err
	}
	defer os.Remove(file)
	argv := []string{"rpm", "--query", "--nodigest", "--nosignature", "--queryformat=%{EPOCHNUM}:%{VERSION}-%{RELEASE}", "--package", file}
	if in.isApt() {
		argv = []string{"dpkg-deb", "--field", file, "Version"}
	}
	out, err := process.Output(ctx, argv...)
	return strings.TrimPrefix(strings.TrimSpace(out), "0:"), err
}

// download copies a package file into folder, under a name that the package manager will take for a file.
func (in installation) download(ctx context.Context, r request, folder string) (string, error) {
	source, err := fetch.Find(ctx, in.env, fetch.Unverified(r.source))
	if err != nil {
		return "", err
	}
	defer source.Close()
	content, err := source.Open(ctx)
	if err != nil {
		return "", err
	}
	defer content.Close()
	pattern := "*.rpm"
	if in.isApt() {
		pattern = "*.deb"
	}
	file, err := os.CreateTemp(folder, pattern)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return filepath.Abs(file.Name())
}

package harness

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// ReleaseCommit is the commit of the oldest minion that a master must serve, and of the programs that wrote format1.zip.
const ReleaseCommit = "9ebabeb"

// ReleasedBinVariable names a folder that already has the programs of the release.
const ReleasedBinVariable = "TEST_ORCH_RELEASED_BIN"

// ErrNoRelease is the error of a shallow clone, or of a copy without git's history.
var ErrNoRelease = errors.New("this checkout does not have the commit " + ReleaseCommit)

// BuildRelease builds packages of the release, such as ./cmd/..., into a folder with an absolute path.
func BuildRelease(into string, packages ...string) error {
	source, err := exec.Command("git", "-C", "../..", "archive", "--format=zip", ReleaseCommit).Output()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoRelease, err)
	}
	archive, err := zip.NewReader(bytes.NewReader(source), int64(len(source)))
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "orch-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, archive); err != nil {
		return err
	}
	build := exec.Command("go", append([]string{"build", "-ldflags=-s -w", "-buildvcs=false", "-o", into + "/"}, packages...)...)
	build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if said, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the release: %w\n%s", err, said)
	}
	return nil
}

// Package harness runs orch's real programs on loopback, for tests and benchmarks.
package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

// binVariable names the folder of the programs under test. If it is set, Main builds nothing.
const binVariable = "TEST_ORCH_BIN"

// Main is a package's TestMain: it builds the programs, and runs the tests.
// Under `go test -race`, the programs have the race detector too.
func Main(m *testing.M) int {
	flags, cgo := "-ldflags=-s -w", "CGO_ENABLED=0"
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags, cgo = "-race", "CGO_ENABLED=1"
		// Or each orchctl would linger for a second.
		_ = os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	}
	if os.Getenv(binVariable) != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "orch-bin-")
	if err == nil {
		defer os.RemoveAll(dir)
		build := exec.Command("go", "build", flags, "-o", dir+"/", "orch/cmd/...")
		build.Env, build.Stderr = append(os.Environ(), cgo), os.Stderr
		if err = build.Run(); err == nil {
			err = os.Setenv(binVariable, dir)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "build the programs:", err)
		return 1
	}
	return m.Run()
}

// Program returns the path of orchctl, orch-master or orch-minion, or a path that it is given.
func Program(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	DependOnSources()
	return filepath.Join(os.Getenv(binVariable), name)
}

// DependOnSources has `go test` forget a cached result when the programs' sources change, which the
// test does not import. Go notes the folders that a test reads, but not those that its TestMain does.
var DependOnSources = sync.OnceFunc(func() {
	const root = "../.." // Tests run in a folder of test/.
	for _, source := range []string{"go.mod", "cmd", "internal", "master", "minion", "orchestrate", "proto", "states"} {
		_ = filepath.WalkDir(filepath.Join(root, source), func(string, fs.DirEntry, error) error { return nil })
	}
})

package pip

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/userinfo"
)

// runner holds the arguments that say how pip is run.
type runner struct {
	User string        `arg:"user|runas" doc:"The user to run as."`
	Cwd  disk.Path     `arg:"cwd" doc:"The working directory."`
	Env  process.Pairs `arg:"env_vars" doc:"Variables for pip and for what it builds."`
}

// environment is one Python with its packages.
type environment struct {
	runner
	// binEnv is a virtual environment, a Python or a pip. Empty means python3.
	binEnv string
}

func (e environment) pip(ctx context.Context, arguments ...string) (string, error) {
	program := []string{e.binEnv, "-m", "pip"}
	if info, err := os.Stat(e.binEnv); err == nil && info.IsDir() {
		program[0] = filepath.Join(e.binEnv, "bin", "python")
	} else if e.binEnv == "" {
		program[0] = "python3"
	} else if !strings.Contains(filepath.Base(e.binEnv), "python") {
		program = program[:1]
	}
	return e.run(ctx, append(program, arguments...)...)
}

func (r runner) run(ctx context.Context, argv ...string) (string, error) {
	quiet := []string{"PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1", "PIP_ROOT_USER_ACTION=ignore", "PYTHONDONTWRITEBYTECODE=1"}
	return process.Command{Argv: argv, User: process.WithHome(r.User), Dir: string(r.Cwd), Env: append(quiet, r.Env...)}.Output(ctx)
}

// distribution is a package that is installed.
type distribution struct {
	Name, Version, Location string
	// record lists its files with their hashes, so it differs when a version was built anew from other code.
	record string
	// origin is set if it came from a URL or a path (PEP 610).
	origin struct {
		URL string
		VCS struct {
			Revision string `json:"requested_revision"`
		} `json:"vcs_info"`
		Dir *struct{ Editable bool } `json:"dir_info"`
	}
}

// inventory holds distributions by their canonical names.
type inventory map[string]distribution

func (e environment) installed(ctx context.Context) (inventory, error) {
	out, err := e.pip(ctx, "list", "--verbose", "--format=json", "--no-cache-dir")
	if err != nil {
		return nil, err
	}
	var listed []distribution
	if err := json.Unmarshal([]byte(out), &listed); err != nil {
		return nil, fmt.Errorf("the answer of pip list: %w", err)
	}
	folders, have := map[string]map[string]string{}, inventory{}
	for _, d := range listed {
		if folders[d.Location] == nil {
			folders[d.Location] = metadataFolders(d.Location)
		}
		// The system's own packages lack these files, and then only their versions count.
		if folder, found := folders[d.Location][canonical(d.Name)]; found {
			d.record, _ = disk.Read(filepath.Join(folder, "RECORD"))
			origin, _ := os.ReadFile(filepath.Join(folder, "direct_url.json"))
			_ = json.Unmarshal(origin, &d.origin)
		}
		have[canonical(d.Name)] = d
	}
	return have, nil
}

func metadataFolders(location string) map[string]string {
	folders := map[string]string{}
	entries, _ := os.ReadDir(location)
	for _, entry := range entries {
		if stem, isMetadata := strings.CutSuffix(entry.Name(), ".dist-info"); isMetadata {
			name, _, _ := strings.Cut(stem, "-")
			folders[canonical(name)] = filepath.Join(location, entry.Name())
		}
	}
	return folders
}

// named splits a requirement that is a name with clauses, or a wheel's file.
func named(requirement string) (name, clauses string, ok bool) {
	if parts := strings.Split(filepath.Base(requirement), "-"); strings.HasSuffix(requirement, ".whl") && len(parts) >= 5 {
		return canonical(parts[0]), "==" + parts[1], true
	}
	parts := namedPattern().FindStringSubmatch(requirement)
	if parts == nil {
		return "", "", false
	}
	return canonical(parts[1]), parts[2], true
}

// satisfies is false also when only pip can tell.
func (have inventory) satisfies(requirement string) bool {
	if name, clauses, isNamed := named(requirement); isNamed {
		d, installed := have[name]
		return installed && meetsAll(d.Version, clauses)
	}
	location, editable := strings.CutPrefix(requirement, editableMark)
	if _, after, found := strings.Cut(location, " @ "); found {
		location = after
	}
	location, _, _ = strings.Cut(userinfo.Without(location), "#")
	location = strings.TrimRight(strings.TrimPrefix(location, "git+"), "/")
	for _, d := range have {
		origin := userinfo.Without(d.origin.URL)
		if d.origin.VCS.Revision != "" {
			origin += "@" + d.origin.VCS.Revision
		}
		// What was built from a directory may be older than the directory.
		if (origin == location || origin == "file://"+location) && (d.origin.Dir == nil || d.origin.Dir.Editable) {
			return editable == (d.origin.Dir != nil)
		}
	}
	return false
}

// changesSince returns what differs from an earlier inventory, in Salt's shape.
func (have inventory) changesSince(before inventory) *value.Dict {
	changes := value.NewDict()
	for _, name := range slices.Sorted(maps.Keys(have)) {
		if d := have[name]; d.Version != before[name].Version || d.record != before[name].record {
			changes.Set(d.Name+"=="+d.Version, "Installed")
		}
	}
	return changes
}

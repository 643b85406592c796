package main

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"go.yaml.in/yaml/v3"
)

//go:embed tree
var tree embed.FS

const startTimeout = 30 * time.Second

type node struct{ id, roles string }

func nodes() []node {
	return []node{{"m1", "master,pool"}, {"m2", "master,pool"}, {"w1", "pool"}, {"w2", "pool"}, {"w3", "pool"}}
}

// fleet is the demo's processes and its scratch folder.
type fleet struct {
	dir, bin, program string
	// page is the web page's address, with a token.
	page string
	// alive is held while the demo runs. The services end when it is not, so none outlasts even a kill -9.
	alive   *flock.Flock
	daemons []*exec.Cmd
}

func newFleet() (*fleet, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "orch-demo-")
	if err != nil {
		return nil, err
	}
	return &fleet{dir: dir, bin: filepath.Dir(program), program: program, alive: flock.New(filepath.Join(dir, aliveFile))}, nil
}

func (f *fleet) path(parts ...string) string {
	return filepath.Join(append([]string{f.dir}, parts...)...)
}

func (f *fleet) home(id string) string { return f.path("nodes", id, "shop") }

// command keeps this machine's orch configuration, if it has one, out of the demo.
func (f *fleet) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, filepath.Join(f.bin, program), args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "ORCH_") })
	command.Env = append(command.Env, "ORCH_CONFIG="+os.DevNull, "ORCH_CONTEXT="+f.path("master/admin.yaml"))
	return command
}

// show runs orchctl for the audience.
func (f *fleet) show(ctx context.Context, args ...string) error {
	fmt.Println("$ orchctl", strings.Join(args, " "))
	command := f.command(ctx, "orchctl", args...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return command.Run()
}

// ask runs orchctl for its output.
func (f *fleet) ask(ctx context.Context, args ...string) (string, error) {
	output, err := f.command(ctx, "orchctl", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("orchctl %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

func (f *fleet) launch(name, program string, args ...string) error {
	log, err := os.Create(f.path(name + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	daemon := f.command(context.Background(), program, args...)
	daemon.Stderr, daemon.SysProcAttr = log, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := daemon.Start(); err != nil {
		return err
	}
	f.daemons = append(f.daemons, daemon)
	return nil
}

func (f *fleet) start(ctx context.Context) error {
	files, err := fs.Sub(tree, "tree")
	if err == nil {
		err = errors.Join(f.alive.Lock(), os.CopyFS(f.dir, files))
	}
	if err != nil {
		return err
	}
	if err := f.launch("master", "orch-master", "--data-dir", f.path("master"), "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0",
		"--states", f.path("states"), "--pillar", f.path("pillar"), "--reach-timeout", "10s"); err != nil {
		return err
	}
	var admin struct{ Masters []string }
	if err := await(ctx, "the master", func() bool {
		data, err := os.ReadFile(f.path("master/admin.yaml"))
		return err == nil && yaml.Unmarshal(data, &admin) == nil
	}); err != nil {
		return err
	}
	for _, n := range nodes() {
		if err := f.startMinion(ctx, n, admin.Masters[0]); err != nil {
			return err
		}
	}
	return await(ctx, "the minions", func() bool {
		listed, err := f.ask(ctx, "-o", "json", "nodes")
		return err == nil && strings.Count(listed, `"connected": true`) == len(nodes())
	})
}

func (f *fleet) startMinion(ctx context.Context, n node, master string) error {
	token, err := f.ask(ctx, "token", "create", "--role", n.roles, "--id", n.id)
	if err != nil {
		return err
	}
	// The machine itself may want a reboot. Its demo nodes do not, and could not get one.
	grains, err := json.Marshal(map[string]any{"home": f.home(n.id), "demo_program": f.program, "reboot_required": false})
	if err != nil {
		return err
	}
	dir := f.path("nodes", n.id)
	if err := errors.Join(os.MkdirAll(f.home(n.id), 0o755), os.WriteFile(filepath.Join(dir, "grains"), grains, 0o644)); err != nil {
		return err
	}
	return f.launch(n.id, "orch-minion", "--id", n.id, "--master", master, "--token", token,
		"--data-dir", filepath.Join(dir, "minion"), "--config-dir", dir, "--reboot-command", "false")
}

func (f *fleet) setRelease(from, to string) error {
	path := f.path("pillar/releases.sls")
	pillar, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, bytes.Replace(pillar, []byte("\nrelease: "+from), []byte("\nrelease: "+to), 1), 0o644)
}

// prove asks each node's service what it is, and fails unless all are as they should be.
func (f *fleet) prove(version string, conversions int) error {
	for _, n := range nodes() {
		address, got, err := askService(f.home(n.id))
		if err != nil {
			return fmt.Errorf("%s: %w", n.id, err)
		}
		fmt.Printf("%s  http://%s/  shop %s, migrations run: %d\n", got.Node, address, got.Version, got.Conversions)
		if want := (status{n.id, version, conversions}); got != want {
			return fmt.Errorf("the service of %s says %+v, and should say %+v", n.id, got, want)
		}
	}
	return nil
}

// logs returns what the daemons wrote, as an error.
func (f *fleet) logs() error {
	names, err := filepath.Glob(f.path("*.log"))
	for _, name := range names {
		log, readErr := os.ReadFile(name)
		err = errors.Join(err, readErr, fmt.Errorf("%s:\n%s", filepath.Base(name), log))
	}
	return err
}

func (f *fleet) remove() {
	// Each may be gone already, and there is nothing else to do about it.
	for _, daemon := range slices.Backward(f.daemons) {
		_ = syscall.Kill(-daemon.Process.Pid, syscall.SIGKILL)
		_ = daemon.Wait()
	}
	err := f.alive.Unlock()
	for _, n := range nodes() {
		err = errors.Join(err, stopService(f.home(n.id)))
	}
	if err := errors.Join(err, os.RemoveAll(f.dir)); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
	}
}

func await(ctx context.Context, what string, ready func() bool) error {
	for deadline := time.Now().Add(startTimeout); !ready(); time.Sleep(10 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
	}
	return nil
}

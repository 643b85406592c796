package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/minion/internal/process"
)

// unit is what systemd knows of a unit.
type unit struct {
	name       string // as the operator wrote it
	properties map[string]string
	// knownFileState is its [fileState], or "" if that has not been asked.
	knownFileState string
}

func systemctl(ctx context.Context, arguments ...string) (string, error) {
	return process.Output(ctx, append([]string{"systemctl", "--no-ask-password"}, arguments...)...)
}

// isNoUnitName includes a pattern, which systemctl would expand to any number of units.
func isNoUnitName(name string) bool { return name == "" || strings.ContainsAny(name, "*?[ \n") }

// show reads the named properties of a unit, or all of them.
func show(ctx context.Context, name string, properties ...string) (map[string]string, error) {
	if isNoUnitName(name) {
		return nil, fmt.Errorf("%q is not the name of one unit", name)
	}
	arguments := []string{"show"}
	if len(properties) > 0 {
		arguments = append(arguments, "--property="+strings.Join(properties, ","))
	}
	out, err := systemctl(ctx, append(arguments, "--", name)...)
	return parseProperties(out), err
}

func parseProperties(out string) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(out) {
		key, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		found[key] = text
	}
	return found
}

const inspected = "Id,LoadState,ActiveState,SubState,NeedDaemonReload,DropInPaths"

func inspect(ctx context.Context, name string) (unit, error) {
	properties, err := show(ctx, name, inspected)
	return unit{name: name, properties: properties}, err
}

// id is the unit's real name: ssh.service for sshd.
func (u unit) id() string    { return u.properties["Id"] }
func (u unit) missing() bool { return u.properties["LoadState"] == "not-found" }

func (u unit) running() bool {
	return slices.Contains([]string{"active", "reloading", "refreshing"}, u.properties["ActiveState"])
}

// stopped is not the opposite of running: a unit that keeps crashing and restarting is neither.
func (u unit) stopped() bool {
	return u.properties["ActiveState"] == "inactive" || u.properties["ActiveState"] == "failed"
}

// stale reports whether the unit's files have changed since systemd read them.
func (u unit) stale() bool {
	if u.properties["NeedDaemonReload"] == "yes" {
		return true
	}
	// systemd can overlook a drop-in folder that is new since its last reload.
	dropIns, _ := os.ReadDir(filepath.Join("/etc/systemd/system", u.id()+".d"))
	return u.properties["LoadState"] == "loaded" && slices.ContainsFunc(dropIns, func(file os.DirEntry) bool {
		name := file.Name()
		return file.Type().IsRegular() && filepath.Ext(name) == ".conf" && name[0] != '.' &&
			!strings.Contains(u.properties["DropInPaths"], "/"+name)
	})
}

// current has systemd read the unit's files again if they changed, or if it has not seen any.
func (u unit) current(ctx context.Context) (unit, error) {
	if !u.stale() && !u.missing() {
		return u, nil
	}
	if _, err := systemctl(ctx, "daemon-reload"); err != nil {
		return u, err
	}
	return inspect(ctx, u.name)
}

// fileState is systemd's word for how a unit is installed: enabled, disabled,
// static, masked and so on. It is empty or not-found for one that has no file.
func fileState(ctx context.Context, name string) (string, error) {
	result, err := process.Command{Argv: []string{"systemctl", "is-enabled", "--", name}}.Run(ctx)
	return strings.TrimSpace(result.Stdout), err
}

// startsAtBoot includes the units that cannot be enabled, because others pull them in.
func startsAtBoot(fileState string) bool {
	return slices.Contains([]string{"enabled", "static", "indirect", "generated", "transient", "alias"}, fileState)
}

// control gives a verb to systemctl. One that would end this very process is put off
// until the job's result is safe, and later reports that.
func (u unit) control(ctx context.Context, env *function.Env, verb string, noBlock bool) (later bool, err error) {
	if u.missing() && verb != "stop" {
		return false, fmt.Errorf("there is no unit %s; install it first", u.id())
	}
	arguments := []string{verb, "--", u.id()}
	detached := append([]string{"--no-block"}, arguments...)
	if slices.Contains([]string{"stop", "restart", "force-reload"}, verb) && env.Node != nil && u.id() == OwnUnit() {
		env.Node.AfterJob(func(ctx context.Context) error {
			_, err := systemctl(ctx, detached...)
			return err
		})
		return true, nil
	}
	if noBlock {
		arguments = detached
	}
	if _, err := systemctl(ctx, arguments...); err != nil {
		return false, fmt.Errorf("%w%s", err, u.logTail(ctx))
	}
	return false, nil
}

const logHeading = "\nIts log ends:\n"

// logTail returns the unit's last lines in the journal, for the end of an error.
func (u unit) logTail(ctx context.Context) string {
	out, err := process.Output(ctx, "journalctl", "--quiet", "--boot", "--output=cat", "--lines=10", "--unit="+u.id())
	if err != nil || out == "" {
		return ""
	}
	return logHeading + strings.TrimSpace(out)
}

// OwnUnit returns the systemd service that this process is part of, or "".
func OwnUnit() string {
	cgroups, _ := os.ReadFile("/proc/self/cgroup") // Without cgroups there is no systemd.
	return unitOfCgroup(string(cgroups))
}

func unitOfCgroup(cgroups string) string {
	for line := range strings.Lines(cgroups) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && fields[1] != "name=systemd" {
			continue
		}
		for _, part := range slices.Backward(strings.Split(fields[2], "/")) {
			switch filepath.Ext(part) {
			case ".service":
				return part
			case ".scope":
				return ""
			}
		}
	}
	return ""
}

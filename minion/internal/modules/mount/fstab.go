package mount

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
)

// entry is one line of fstab.
type entry struct {
	device, point, fstype, options string
	dump, pass                     int
}

func escape(field string) string {
	return strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(field)
}

func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(field)
}

func parseEntry(line string) (e entry, ok bool) {
	fields := strings.Fields(line)
	if len(fields) < 3 || fields[0][0] == '#' {
		return e, false
	}
	fields = append(fields, "", "", "")
	e = entry{device: unescape(fields[0]), point: filepath.Clean(unescape(fields[1])), fstype: fields[2], options: cmp.Or(unescape(fields[3]), "defaults")}
	// A number that is left out is zero.
	e.dump, _ = strconv.Atoi(fields[4])
	e.pass, _ = strconv.Atoi(fields[5])
	return e, true
}

func (e entry) String() string {
	return fmt.Sprintf("%s\t%s\t%s\t%s\t%d %d", escape(e.device), escape(e.point), escape(e.fstype), escape(e.options), e.dump, e.pass)
}

func (e entry) has(option string) bool { return slices.Contains(strings.Split(e.options, ","), option) }
func (e entry) binds() bool            { return e.has("bind") || e.has("rbind") }

func (e entry) field(name string) string {
	return map[string]string{"device": e.device, "name": e.point, "fstype": e.fstype, "opts": e.options}[name]
}

type fstabArgs struct {
	Config disk.Path `arg:"config" default:"/etc/fstab" doc:"The table of file systems."`
}

// fstab is the table, and an edit to it.
type fstab struct {
	path  string
	lines []string
	// edit is Salt's word for what was done to lines: new, update, or "".
	edit string
	// replaced is the entry that an update took the place of.
	replaced entry
}

func (a fstabArgs) read() (*fstab, error) {
	text, err := lines.Read(string(a.Config))
	return &fstab{path: string(a.Config), lines: text}, err
}

func (t *fstab) save() error {
	if t.edit == "" {
		return nil
	}
	return lines.Write(t.path, t.lines)
}

func (t *fstab) find(is func(entry) bool) int {
	return slices.IndexFunc(t.lines, func(line string) bool { e, ok := parseEntry(line); return ok && is(e) })
}

// askedPoint is the key, in the job's memo, of a mount point whose line a state asks for.
type askedPoint string

// put adds wanted, in place of the entry with the same values for the fields in matchOn.
// With auto, that is the one for its mount point, or else the one for its disk at a place that is not in use.
func (t *fstab) put(memo *sync.Map, wanted entry, matchOn []string) error {
	memo.Store(askedPoint(wanted.point), true)
	if wanted.device == "" || wanted.device[0] == '#' || wanted.fstype == "" {
		return fmt.Errorf("%q is not a line of fstab; check the device and the type", wanted)
	}
	on := func(fields ...string) int {
		return t.find(func(e entry) bool {
			return !slices.ContainsFunc(fields, func(name string) bool { return e.field(name) != wanted.field(name) })
		})
	}
	var at int
	switch {
	case len(matchOn) > 0 && matchOn[0] != "auto":
		if slices.ContainsFunc(matchOn, func(name string) bool { return wanted.field(name) == "" }) {
			return fmt.Errorf("match_on is auto, or some of device, name, fstype and opts; not %q", matchOn)
		}
		at = on(matchOn...)
	case wanted.fstype == "swap":
		at = on("device")
	default:
		if at = on("name"); at < 0 && isDisk(wanted.device) && !wanted.binds() && wanted.fstype != "btrfs" {
			at = t.find(func(e entry) bool { return e.device == wanted.device && !e.isInUse(memo) })
		}
	}
	if at < 0 {
		t.lines, t.edit = append(t.lines, wanted.String()), "new"
	} else if t.replaced, _ = parseEntry(t.lines[at]); t.replaced != wanted {
		t.lines[at], t.edit = wanted.String()+trailingComment.FindString(t.lines[at]), "update"
	}
	return nil
}

var trailingComment = regexp.MustCompile(`\s+#.*`)

// isInUse errs on the side of keeping the line.
func (e entry) isInUse(memo *sync.Map) bool {
	_, asked := memo.Load(askedPoint(e.point))
	current, err := mountedAt(e.point)
	return asked || e.has("noauto") || e.has("x-systemd.automount") || current != nil || err != nil
}

func (t *fstab) remove(word string, is func(entry) bool) {
	for at := t.find(is); at >= 0; at = t.find(is) {
		t.lines, t.edit = slices.Delete(t.lines, at, at+1), word
	}
}

// change is the change that saves the table alone.
func (t *fstab) change() state.Change {
	if t.edit == "" {
		return state.None("%s is already as it should be", t.path)
	}
	return state.Change{
		Summary: "change " + t.path,
		Changes: value.NewDict("persist", t.edit),
		Undo:    t.subjects(nil),
		Apply:   func(context.Context, *state.Outcome) error { return t.save() },
	}
}

type fstabAbsentArgs struct {
	Device string `arg:"name,required" doc:"The device."`
	Point  string `arg:"fs_file,required" doc:"The mount point, or none for swap."`
	fstabArgs
}

func fstabAbsent(_ context.Context, _ *function.Env, args fstabAbsentArgs) (state.Change, error) {
	table, err := args.read()
	table.remove("removed", func(e entry) bool { return e.device == args.Device && e.point == filepath.Clean(args.Point) })
	return table.change(), err
}

type fstabPresentArgs struct {
	fstabAbsentArgs
	Type    string   `arg:"fs_vfstype,required" doc:"The type of file system."`
	Options []string `arg:"fs_mntops" default:"defaults" doc:"The mount options."`
	Dump    int      `arg:"fs_freq" doc:"The fifth field."`
	Pass    int      `arg:"fs_passno" doc:"When fsck checks it at boot; 0 for never."`
	MatchOn []string `arg:"match_on" default:"auto" doc:"The fields that pick the line to replace: device, name, fstype, opts."`
	Mount   bool     `arg:"mount" default:"true" doc:"Also mount it, unless it is swap."`
	Keep    bool     `arg:"not_change" doc:"Leave a line that is there as it is, and also what is mounted there."`
}

func fstabPresent(ctx context.Context, env *function.Env, args fstabPresentArgs) (state.Change, error) {
	wanted := mountedArgs{
		Point: disk.Path(filepath.Clean(args.Point)), Device: args.Device, Type: args.Type, Options: args.Options, Dump: args.Dump, Pass: args.Pass,
		fstabArgs: args.fstabArgs, MatchOn: args.MatchOn, MakePoint: true, Persist: true, Mount: args.Mount && args.Type != "swap",
	}
	table, err := args.read()
	if err == nil {
		err = table.put(env.Memo, wanted.entry(), args.MatchOn)
	}
	if err != nil {
		return state.Change{}, err
	}
	if args.Keep && table.edit != "new" {
		table.edit, wanted.Persist = "", false
		current, err := mountedAt(string(wanted.Point))
		if err != nil || current != nil {
			return table.change(), err
		}
	}
	if !wanted.Mount {
		return table.change(), nil
	}
	return mounted(ctx, env, wanted)
}

func joinOptions(options []string) string {
	return cmp.Or(strings.ReplaceAll(strings.Join(options, ","), ", ", ","), "defaults")
}

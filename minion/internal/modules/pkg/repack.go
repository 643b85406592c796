package pkg

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"orch/minion/internal/fetch"
	"orch/minion/internal/undo"
)

// Many repositories keep only the latest version, and a node that is cut off reaches none. So before apt
// replaces or removes packages, their installed files are packed again. Past this size, only those that are not on offer are.
const alwaysRepacked = 100 << 20

// debian is an installed package.
type debian struct {
	// name is as the inventory has it, and stored as dpkg's database does.
	name, stored, version, source string
	size                          int64
}

func repackedName(name, version string) string {
	return strings.ReplaceAll(name+"_"+version, ":", "_") + ".deb"
}

// repack keeps packages, and those that are built with them, which mostly must be of the same version.
func (p packages) repack(ctx context.Context, keep undo.Keep, installed *inventory, names []string, o options) error {
	due, err := withSiblings(ctx, installed, names)
	if err != nil {
		return err
	}
	var size int64
	for _, d := range due {
		size += d.size
	}
	if size > alwaysRepacked {
		p.freshenOnce(ctx, o)
		offers, err := madison(ctx, due)
		if err != nil {
			return err
		}
		due = atRisk(due, names, offers)
	}
	for _, d := range due {
		if err := keep(repackedName(d.name, d.version), d.size, func(to *os.File) error { return d.pack(ctx, to) }); err != nil {
			return fmt.Errorf("%s %s: %w", d.name, d.version, err)
		}
	}
	return nil
}

func withSiblings(ctx context.Context, installed *inventory, names []string) ([]debian, error) {
	out, err := run(ctx, "dpkg-query", "--show", "--showformat=${binary:Package}\t${Version}\t${source:Package}\t${Installed-Size}\n")
	var all []debian
	sources := map[string]bool{}
	for line := range strings.SplitSeq(out, "\n") {
		fields := strings.Split(line, "\t")
		if len(fields) != 4 || installed.versions[installed.canonical(fields[0])] == nil {
			continue
		}
		kibibytes, _ := strconv.ParseInt(fields[3], 10, 64) // A package need not say.
		d := debian{installed.canonical(fields[0]), fields[0], fields[1], fields[2], kibibytes << 10}
		all, sources[d.source] = append(all, d), sources[d.source] || slices.Contains(names, d.name)
	}
	return slices.DeleteFunc(all, func(d debian) bool { return !sources[d.source] }), err
}

func madison(ctx context.Context, packages []debian) (string, error) {
	argv := aptCommand("apt-cache", options{}, []string{"madison", "--"})
	for _, d := range packages {
		argv = append(argv, d.name)
	}
	return run(ctx, argv...)
}

// atRisk returns the packages that a change to names may take away for good. A sibling with no
// version on offer, such as each old kernel, stays installed, since nothing can take its place.
func atRisk(packages []debian, names []string, offers string) []debian {
	offered := map[string][]string{}
	for line := range strings.Lines(offers) {
		// name | version | origin Packages
		if words := strings.Fields(line); len(words) > 3 && words[len(words)-1] == "Packages" {
			offered[words[0]] = append(offered[words[0]], words[2])
		}
	}
	return slices.DeleteFunc(packages, func(d debian) bool {
		return slices.Contains(offered[d.name], d.version) || offered[d.name] == nil && !slices.Contains(names, d.name)
	})
}

// pack writes the package as deb(5) has it, with no compression.
func (d debian) pack(ctx context.Context, to *os.File) error {
	status, err := run(ctx, "dpkg-query", "--status", "--", d.stored)
	if err != nil {
		return err
	}
	listing, err := run(ctx, "dpkg-query", "--listfiles", "--", d.stored)
	if err != nil {
		return err
	}
	control, conffiles, edited := splitStatus(status)
	if _, err := to.WriteString("!<arch>\n" + memberHeader("debian-binary", 4) + "2.0\n"); err != nil {
		return err
	}
	if err := packMember(to, "control.tar", func(w *tar.Writer) error { return d.packControl(w, control, conffiles) }); err != nil {
		return err
	}
	return packMember(to, "data.tar", func(w *tar.Writer) error { return packFiles(ctx, w, listing, edited) })
}

// splitStatus returns a package's control file and its list of configuration files. One that has been
// edited is left out: dpkg would take the edit for the package's own text, and replace it at the next upgrade.
func splitStatus(status string) (control, conffiles string, edited map[string]bool) {
	edited = map[string]bool{}
	var field string
	for line := range strings.Lines(strings.TrimSpace(status) + "\n") {
		if line[0] != ' ' {
			field, _, _ = strings.Cut(line, ":")
		}
		switch words := strings.Fields(line); {
		case field == "Conffiles" && line[0] == ' ' && len(words) >= 2:
			sum, _ := fetch.SumOfFile(words[0], "md5") // One that is missing counts as edited.
			if edited[words[0]] = sum.Hex != words[1] || len(words) > 2; !edited[words[0]] {
				conffiles += words[0] + "\n"
			}
		case !slices.Contains([]string{"Conffiles", "Status", "Config-Version", "Triggers-Pending", "Triggers-Awaited"}, field):
			control += line
		}
	}
	return control, conffiles, edited
}

func memberHeader(name string, size int64) string {
	return fmt.Sprintf("%-16s%-12d%-6d%-6d%-8s%-10d`\n", name, 0, 0, 0, "100644", size)
}

// packMember adds a tar to an ar archive, and then goes back to write its size.
func packMember(to *os.File, name string, fill func(*tar.Writer) error) error {
	start, err := to.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	header, err := to.WriteString(memberHeader(name, 0))
	if err != nil {
		return err
	}
	w := tar.NewWriter(to)
	if err := errors.Join(fill(w), w.Close()); err != nil {
		return err
	}
	end, err := to.Seek(0, io.SeekCurrent)
	if err == nil {
		_, err = to.WriteAt([]byte(memberHeader(name, end-start-int64(header))), start)
	}
	return err
}

func (d debian) packControl(w *tar.Writer, control, conffiles string) error {
	add := func(name string, mode int64, content []byte) error {
		if err := w.WriteHeader(&tar.Header{Name: "./" + name, Mode: mode, Size: int64(len(content)), Format: tar.FormatGNU}); err != nil {
			return err
		}
		_, err := io.Copy(w, bytes.NewReader(content))
		return err
	}
	err := errors.Join(add("control", 0o644, []byte(control)), add("conffiles", 0o644, []byte(conffiles)))
	prefix := "/var/lib/dpkg/info/" + d.stored + "."
	for _, file := range filesMatching(prefix + "*") {
		// A name with a dot in it is that of another package.
		if name := strings.TrimPrefix(file, prefix); name != "list" && name != "conffiles" && !strings.Contains(name, ".") {
			content, failure := os.ReadFile(file)
			mode := int64(0o644)
			if slices.Contains([]string{"preinst", "postinst", "prerm", "postrm", "config"}, name) {
				mode = 0o755
			}
			err = errors.Join(err, failure, add(name, mode, content))
		}
	}
	return err
}

func packFiles(ctx context.Context, w *tar.Writer, listing string, leftOut map[string]bool) error {
	var names []string
	places, folders := map[string]string{}, map[string]bool{}
	for line := range strings.SplitSeq(listing, "\n") {
		if strings.HasPrefix(line, "/") && line != "/." {
			names, places[line], folders[filepath.Dir(line)] = append(names, line), line, true
		} else if what, place, _ := strings.Cut(line, "to: "); strings.Contains(what, "diverted") && len(names) > 0 {
			places[names[len(names)-1]] = place
		}
	}
	for _, name := range names {
		if leftOut[name] {
			continue
		}
		// A file is missing if dpkg was told to leave it out, as images do with manuals.
		if err := packFile(w, name, places[name], folders[name]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return ctx.Err()
}

func packFile(w *tar.Writer, name, place string, isFolder bool) error {
	stat := os.Lstat
	if isFolder { // The package has /bin as a folder, where the node has a link.
		stat = os.Stat
	}
	info, err := stat(place)
	if err != nil {
		return err
	}
	target, _ := os.Readlink(place) // It is used only for a link.
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name, header.Format = "."+name, tar.FormatGNU
	if err := w.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := os.OpenFile(place, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// The owner of its folder could have swapped in a link to a secret, which an undo would then hand over.
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		return errors.New(place + " was replaced while it was read")
	}
	_, err = io.Copy(w, file)
	return err
}

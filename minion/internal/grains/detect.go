package grains

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"os/user"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"orch/internal/salt/value"
	"orch/minion/internal/process"
)

// detector looks at the node. A fact that it cannot read is empty or left out.
type detector struct {
	root fs.FS
	// output returns what a program printed, whatever its exit status.
	output func(argv ...string) string
	// fixed holds what cannot change while the minion runs.
	fixed      func() *value.Dict
	rpm        rpmAnswer
	lastPython pythonFacts
}

func newDetector(root fs.FS) *detector {
	d := &detector{root: root, output: func(argv ...string) string {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		text, _ := process.Output(ctx, argv...)
		return text
	}}
	d.fixed = sync.OnceValue(func() *value.Dict {
		grains, system := value.NewDict(), value.NewDict()
		var asking sync.WaitGroup
		asking.Go(func() { d.initSystem(system) })
		d.processor(grains)
		d.virtual(grains)
		asking.Wait()
		grains.Update(system)
		d.kernelParameters(grains)
		identity(grains)
		return grains
	})
	return d
}

func (d *detector) detect(grains *value.Dict) {
	go d.fixed() // The first time, it waits for two programs.
	var names unix.Utsname
	_ = unix.Uname(&names) // It fails only on a bad pointer.
	hostname, machine := unix.ByteSliceToString(names.Nodename[:]), unix.ByteSliceToString(names.Machine[:])
	memory := d.text("proc/meminfo")
	grains.Update(value.NewDict(
		"kernel", unix.ByteSliceToString(names.Sysname[:]),
		"kernelrelease", unix.ByteSliceToString(names.Release[:]),
		"kernelversion", unix.ByteSliceToString(names.Version[:]),
		"cpuarch", machine,
		"mem_total", number(field(memory, "MemTotal", ":"))/1024,
		"swap_total", number(field(memory, "SwapTotal", ":"))/1024,
		"machine_id", cmp.Or(d.text("etc/machine-id"), d.text("var/lib/dbus/machine-id")),
		"boot_id", d.text("proc/sys/kernel/random/boot_id"),
		"efi", d.exists("sys/firmware/efi"),
		// The Salt whose language we speak, for formulas that ask.
		"saltversion", "3007.1",
		"saltversioninfo", value.NewList(3007, 1),
	))
	d.distribution(grains, machine)
	d.hostnames(grains, hostname, interfaces(grains))
	d.resolver(grains)
	d.gateways(grains)
	d.disks(grains)
	d.python(grains)
	d.selinux(grains)
	localeInfo(grains)
	d.kubernetes(grains)
	grains.Update(d.fixed())
	grains.Set("reboot_required", d.rebootRequired(grains.At("os_family")))
}

func identity(grains *value.Dict) {
	path := os.Getenv("PATH")
	grains.Update(value.NewDict(
		"uid", os.Geteuid(), "gid", os.Getegid(), "shell", cmp.Or(os.Getenv("SHELL"), "/bin/sh"),
		"path", path, "systempath", value.ListOf(strings.Split(path, ":")),
	))
	if account, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil {
		grains.Set("username", account.Username)
	}
	if group, err := user.LookupGroupId(strconv.Itoa(os.Getegid())); err == nil {
		grains.Set("groupname", group.Name)
	}
}

func (d *detector) processor(grains *value.Dict) {
	info := d.text("proc/cpuinfo")
	grains.Set("num_cpus", cmp.Or(strings.Count("\n"+info, "\nprocessor\t"), runtime.NumCPU()))
	grains.Set("cpu_model", strings.Clone(field(info, "model name", ":")))
	flags := cmp.Or(field(info, "flags", ":"), field(info, "Features", ":"))
	grains.Set("cpu_flags", value.ListOf(strings.Fields(strings.Clone(flags))))
}

func (d *detector) virtual(grains *value.Dict) {
	vendor, product := d.text("sys/class/dmi/id/sys_vendor"), d.text("sys/class/dmi/id/product_name")
	grains.Update(value.NewDict("manufacturer", vendor, "productname", product, "virtual", "physical"))
	// The second of each pair is Salt's name for it. The last sign that is seen counts.
	signs := vendor + " " + product + " =" + d.output("systemd-detect-virt")
	for _, sign := range [][2]string{
		{"QEMU", "kvm"}, {"KVM", "kvm"}, {"OpenStack", "kvm"}, {"Google", "gce"}, {"Amazon EC2", "Nitro"}, {"VMware", "VMware"},
		{"VirtualBox", "VirtualBox"}, {"Virtual Machine", "VirtualPC"}, {"Xen", "xen"}, {"Parallels", "Parallels"},
		{"=kvm", "kvm"}, {"=qemu", "qemu"}, {"=xen", "xen"}, {"=systemd-nspawn", "LXC"}, {"=openvz", "openvzve"},
	} {
		if strings.Contains(signs, sign[0]) {
			grains.Set("virtual", sign[1])
		}
	}
	signs += d.text("proc/1/cgroup")
	for _, sign := range [][2]string{
		{"=lxc", "LXC"}, {":/lxc/", "LXC"}, {":/docker", "Docker"}, {":/system.slice/docker", "Docker"}, {"=podman", "Podman"},
		{":/libpod_parent/", "libpod"}, {":/kubepods", "kubernetes"},
	} {
		if strings.Contains(signs, sign[0]) {
			grains.Update(value.NewDict("virtual", "container", "virtual_subtype", sign[1]))
		}
	}
}

func (d *detector) initSystem(grains *value.Dict) {
	switch first := d.text("proc/1/comm"); {
	case d.exists("run/systemd/system"):
		grains.Set("init", "systemd")
	case d.exists("run/openrc"):
		grains.Set("init", "openrc")
	case first == "init" && d.exists("etc/inittab"):
		grains.Set("init", "sysvinit")
	case first == "runit" || first == "tini" || first == "dumb-init" || first == "supervisord":
		grains.Set("init", first)
	default:
		grains.Set("init", "unknown")
	}
	heading, features, _ := strings.Cut(d.output("systemctl", "--version"), "\n")
	if words := strings.Fields(heading); len(words) > 1 {
		grains.Set("systemd", value.NewDict("version", words[1], "features", strings.TrimSpace(features)))
	}
}

// text returns a file's content without the space around it.
func (d *detector) text(name string) string {
	data, _ := fs.ReadFile(d.root, name)
	return strings.TrimSpace(string(data))
}

func (d *detector) exists(name string) bool {
	_, err := fs.Stat(d.root, name)
	return err == nil
}

// field returns the value on the first line that has key before separator.
func field(text, key, separator string) string {
	for line := range strings.Lines(text) {
		if name, rest, _ := strings.Cut(line, separator); strings.TrimSpace(name) == key {
			return strings.Trim(rest, " \t\r\n\"'")
		}
	}
	return ""
}

// number returns the whole number that is text's first word, or 0.
func number(text string) int {
	word, _, _ := strings.Cut(text, " ")
	n, _ := strconv.Atoi(word)
	return n
}

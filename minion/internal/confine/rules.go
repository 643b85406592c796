package confine

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// judge returns what a call would change, such as "remove /etc/motd", or "" to let it go ahead.
type judge func(call) string

// unavailable is the verdict on a call that programs do without, and that would bypass the others.
const unavailable = "unavailable"

// unseen is the verdict on a write by a process that we may not inspect. It is noted, and left to Landlock.
const unseen = "write outside its folder, if it tried"

// rule brings a system call to a judge. None may be about a call that Go makes between fork
// and exec, or about tgkill: the runtime may then be unable to run the supervisor.
type rule struct {
	number uint32
	// only, unless nil, lets the kernel pass the calls that do not meet it.
	only  *condition
	judge judge
}

// condition is a BPF test of the lower half of an argument.
type condition struct {
	arg     int
	test    uint16
	operand uint32
}

func mayWrite(flags int) *condition {
	return &condition{flags, unix.BPF_JSET, unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC}
}

func always(attempt string, numbers ...uint32) []rule {
	var all []rule
	for _, number := range numbers {
		all = append(all, rule{number, nil, func(call) string { return attempt }})
	}
	return all
}

func rules() []rule {
	return slices.Concat(fileRules(), olderFileRules(), ioctlRules(), signalRules(), messageRules(), systemRules())
}

const (
	write            = "write"
	changeMode       = "change the mode of"
	changeOwner      = "change the owner of"
	changeTimes      = "change the times of"
	changeAttributes = "change the attributes of"
)

func fileRules() []rule {
	descriptor := place{fd: 0, path: none}
	file, link := place{fd: none, follows: true}, place{fd: none}
	entryAt := func(fd int) place { return place{fd: fd, path: fd + 1} }
	fileAt := func(flags int) place { return place{path: 1, follows: true, flags: flags} }
	return []rule{
		{unix.SYS_OPENAT, mayWrite(2), opens(fileAt(0), 2)},
		{unix.SYS_OPENAT2, nil, func(c call) string { return c.open(fileAt(0), c.word(c.args[2])) }},
		{unix.SYS_MKDIRAT, nil, creates(entryAt(0))},
		{unix.SYS_MKNODAT, nil, creates(entryAt(0))},
		{unix.SYS_SYMLINKAT, nil, creates(entryAt(1))},
		{unix.SYS_LINKAT, nil, moves("link", entryAt(0), entryAt(2))},
		{unix.SYS_RENAMEAT2, nil, moves("rename", entryAt(0), entryAt(2))},
		{unix.SYS_UNLINKAT, nil, alters("remove", entryAt(0))},
		{unix.SYS_TRUNCATE, nil, alters("truncate", file)},
		{unix.SYS_FCHMOD, nil, alters(changeMode, descriptor)},
		{unix.SYS_FCHMODAT, nil, alters(changeMode, fileAt(0))},
		{unix.SYS_FCHMODAT2, nil, alters(changeMode, fileAt(3))},
		{unix.SYS_FCHOWN, nil, alters(changeOwner, descriptor)},
		{unix.SYS_FCHOWNAT, nil, alters(changeOwner, fileAt(4))},
		{unix.SYS_UTIMENSAT, nil, alters(changeTimes, fileAt(3))},
		{unix.SYS_SETXATTR, nil, alters(changeAttributes, file)},
		{unix.SYS_LSETXATTR, nil, alters(changeAttributes, link)},
		{unix.SYS_FSETXATTR, nil, alters(changeAttributes, descriptor)},
		{unix.SYS_SETXATTRAT, nil, alters(changeAttributes, fileAt(2))},
		{unix.SYS_REMOVEXATTR, nil, alters(changeAttributes, file)},
		{unix.SYS_LREMOVEXATTR, nil, alters(changeAttributes, link)},
		{unix.SYS_FREMOVEXATTR, nil, alters(changeAttributes, descriptor)},
		{unix.SYS_REMOVEXATTRAT, nil, alters(changeAttributes, fileAt(2))},
		{unix.SYS_FILE_SETATTR, nil, alters(changeAttributes, fileAt(4))},
	}
}

// ioctlRules are about the requests of chattr, ifconfig, route and brctl.
func ioctlRules() []rule {
	const setExtendedFlags = 0x401c5820 // FS_IOC_FSSETXATTR
	ofFiles := []uint32{unix.FS_IOC_SETFLAGS, setExtendedFlags}
	ofNetwork := []uint32{
		unix.SIOCSIFFLAGS, unix.SIOCSIFADDR, unix.SIOCDIFADDR, unix.SIOCSIFNETMASK, unix.SIOCSIFMTU, unix.SIOCSIFHWADDR, unix.SIOCSIFNAME,
		unix.SIOCADDRT, unix.SIOCDELRT, unix.SIOCBRADDBR, unix.SIOCBRDELBR, unix.SIOCBRADDIF, unix.SIOCBRDELIF,
	}
	judge := func(c call) string {
		if slices.Contains(ofFiles, uint32(c.args[1])) {
			return alters(changeAttributes, place{fd: 0, path: none})(c)
		}
		return changeNetwork
	}
	var all []rule
	for _, request := range slices.Concat(ofFiles, ofNetwork) {
		all = append(all, rule{unix.SYS_IOCTL, &condition{1, unix.BPF_JEQ, request}, judge})
	}
	return all
}

// signalRules pass signal 0, which only asks whether a process is there.
func signalRules() []rule {
	notZero := &condition{1, unix.BPF_JGT, 0}
	byID := func(c call) string { return c.signal(c.integer(0)) }
	return []rule{
		{unix.SYS_KILL, notZero, byID},
		{unix.SYS_RT_SIGQUEUEINFO, notZero, byID},
		{unix.SYS_PIDFD_SEND_SIGNAL, notZero, func(c call) string {
			if pid := c.field(fmt.Sprintf("fdinfo/%d", c.integer(0)), "Pid"); pid != 0 {
				return c.signal(max(pid, 0)) // One that has ended is -1.
			}
			return "signal a process"
		}},
	}
}

// signal lets a command signal the processes and groups of its own session.
func (c call) signal(pid int) string {
	own, _ := unix.Getsid(c.thread)
	group, _ := unix.Getpgid(c.thread)
	session, err := unix.Getsid(max(pid, -pid))
	isGone := err != nil && unix.Kill(pid, 0) == unix.ESRCH
	if pid == 0 || pid != -1 && (pid == -group || session == own || isGone) {
		return ""
	}
	return fmt.Sprintf("signal the process %d", pid)
}

func systemRules() []rule {
	const replaceTable = 64 // IPT_SO_SET_REPLACE, and the same for IPv6
	adjusts := func(arg int) judge {
		return func(c call) string {
			if modes := uint32(c.word(c.args[arg])); modes != 0 && modes != unix.ADJ_OFFSET_SS_READ {
				return "set the clock"
			}
			return ""
		}
	}
	return slices.Concat(
		always("mount or unmount", unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_MOVE_MOUNT, unix.SYS_FSCONFIG, unix.SYS_MOUNT_SETATTR, unix.SYS_PIVOT_ROOT),
		always("turn swap on or off", unix.SYS_SWAPON, unix.SYS_SWAPOFF),
		always("reboot", unix.SYS_REBOOT, unix.SYS_KEXEC_LOAD),
		always("load or remove a kernel module", unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE),
		always("set the host's name", unix.SYS_SETHOSTNAME, unix.SYS_SETDOMAINNAME),
		always("set the clock", unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME),
		always("take control of a process", unix.SYS_PTRACE, unix.SYS_PROCESS_VM_WRITEV),
		always(unavailable, unix.SYS_IO_URING_SETUP),
		[]rule{
			{unix.SYS_ADJTIMEX, nil, adjusts(0)},
			{unix.SYS_CLOCK_ADJTIME, nil, adjusts(1)},
			{unix.SYS_SETSOCKOPT, &condition{2, unix.BPF_JEQ, replaceTable}, func(c call) string {
				if level := c.integer(1); level == unix.SOL_IP || level == unix.SOL_IPV6 {
					return changeFirewall
				}
				return ""
			}},
		},
	)
}

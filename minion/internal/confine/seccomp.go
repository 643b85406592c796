package confine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id          uint64
	thread, _   uint32
	number      uint32
	arch        uint32
	instruction uint64
	args        [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// Where a filter finds the parts of a system call.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

// filter returns the program that sends the calls which the rules are about to the supervisor.
func filter(all []rule) []unix.SockFilter {
	load := func(offset int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(offset)}
	}
	skipUnless := func(test uint16, operand uint32, count int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: operand, Jf: uint8(count)}
	}
	notify := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF}
	program := []unix.SockFilter{load(archOffset), {Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: nativeArch, Jt: 1}, notify}
	for _, r := range all {
		body := []unix.SockFilter{notify}
		if r.only != nil {
			body = []unix.SockFilter{load(argsOffset + 8*r.only.arg), skipUnless(r.only.test, r.only.operand, 1), notify}
		}
		program = append(program, load(numberOffset), skipUnless(unix.BPF_JEQ, r.number, len(body)))
		program = append(program, body...)
	}
	return append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
}

// installFilter puts the filter on the calling thread, and returns where its notifications arrive.
func installFilter(all []rule) (*os.File, error) {
	if nativeArch == 0 {
		return nil, fmt.Errorf("orch does not know the system calls of %s", runtime.GOARCH)
	}
	program := filter(all)
	install := func(flags uintptr) (uintptr, unix.Errno) {
		described := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
		flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&described)))
		return fd, errno
	}
	fd, errno := install(unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errno == unix.EINVAL { // before Linux 5.19
		fd, errno = install(0)
	}
	if errno != 0 {
		return nil, errno
	}
	// So that Go's poller waits for it, and closing it ends the wait.
	err := unix.SetNonblock(int(fd), true)
	return os.NewFile(fd, "seccomp"), err
}

// poll returns POLLIN if a call waits, and POLLHUP if no confined process is left.
func (c *Cell) poll() (events int16) {
	if raw, err := c.listener.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { events = eventsOf(fd) }) // It fails only once closed.
	}
	return events
}

func eventsOf(fd uintptr) int16 {
	fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents
		}
	}
}

// supervise answers system calls until the cell is closed.
func (c *Cell) supervise(all []rule) {
	raw, err := c.listener.SyscallConn()
	if err != nil {
		return
	}
	answerOne := func(fd uintptr) (answered bool) {
		if eventsOf(fd)&unix.POLLIN == 0 {
			return false
		}
		// Either request fails if a signal has cut the call short meanwhile. It is then made again.
		var n notification
		if ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) == 0 {
			answer := c.answer(all, n)
			ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
		}
		return true
	}
	for err == nil {
		err = raw.Read(answerOne)
	}
}

func ioctl(fd, request uintptr, data unsafe.Pointer) unix.Errno {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(data)); errno != unix.EINTR {
			return errno
		}
	}
}

func (c *Cell) answer(all []rule, n notification) response {
	attempt := "run a program of another architecture"
	if n.arch == nativeArch {
		at := slices.IndexFunc(all, func(r rule) bool { return r.number == n.number })
		attempt = all[at].judge(call{thread: int(n.thread), args: n.args, dir: c.dir})
	}
	switch attempt {
	case unseen:
		c.note(attempt)
		fallthrough
	case "":
		return response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	case unavailable:
		return response{id: n.id, errno: -int32(unix.ENOSYS)}
	}
	c.note(attempt)
	// Programs heed only the error that their call usually gives.
	if strings.HasPrefix(attempt, write) {
		return response{id: n.id, errno: -int32(unix.EACCES)}
	}
	return response{id: n.id, errno: -int32(unix.EPERM)}
}

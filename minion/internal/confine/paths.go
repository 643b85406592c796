package confine

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// none stands for an argument that a system call does not have.
const none = -1

// place says which arguments name a file: a descriptor, a path, or a path from a descriptor.
type place struct {
	fd, path int
	// follows is set if a link at the end is followed.
	follows bool
	// flags is the argument in which AT_SYMLINK_NOFOLLOW may say otherwise, if it is not 0.
	flags int
}

// target is the file that a call is about. Its path is "" if the call will fail for want of a folder.
type target struct {
	path   string
	exists bool
}

// find returns the file as the caller would reach it, or false if the caller may not be inspected.
func (c call) find(p place) (target, bool) {
	name := c.proc("cwd")
	if p.fd != none && c.integer(p.fd) != unix.AT_FDCWD {
		name = c.proc("fd/" + strconv.Itoa(c.integer(p.fd)))
	}
	given, readable := "", true
	if p.path != none && c.args[p.path] != 0 {
		given, readable = c.text(p.path)
	}
	follows := p.follows && (p.flags == 0 || c.args[p.flags]&unix.AT_SYMLINK_NOFOLLOW == 0)
	switch {
	case !readable:
		return target{}, false
	case given == "":
		found := resolve(name, true)
		return target{found, true}, found != ""
	case path.IsAbs(given):
		name = c.absolute(given)
	default:
		name += "/" + given
	}
	if found := resolve(name, follows); found != "" {
		return target{found, true}, true
	}
	parent, base := path.Split(strings.TrimRight(name, "/"))
	if parent = resolve(parent, true); parent == "" {
		return target{}, true
	}
	return target{path: path.Join(parent, base)}, true
}

// absolute keeps the names by which a process means itself from meaning us.
func (c call) absolute(name string) string {
	for alias, own := range map[string]string{
		"/proc/self/": "", "/proc/thread-self/": "", "/dev/fd/": "fd/", "/dev/stdin": "fd/0", "/dev/stdout": "fd/1", "/dev/stderr": "fd/2",
	} {
		if rest, found := strings.CutPrefix(name, alias); found {
			return c.proc(own + rest)
		}
	}
	return c.proc("root") + name
}

// resolve returns the true name of a file, or "" if there is none.
func resolve(name string, follows bool) string {
	flags := unix.O_PATH | unix.O_CLOEXEC
	if !follows {
		flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Open(name, flags, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	found, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	return found
}

// outside reports whether t is part of the node. A pipe or a socket, whose name is no path, is not.
func (c call) outside(t target) bool {
	return path.IsAbs(t.path) && !strings.HasPrefix(t.path+"/", c.dir+"/") && !strings.HasPrefix(t.path, "/memfd:")
}

// opens judges a call that opens a file with the flags in an argument.
func opens(p place, flags int) judge {
	return func(c call) string { return c.open(p, c.args[flags]) }
}

func (c call) open(p place, flags uint64) string {
	t, seen := c.find(p)
	writes := flags&(unix.O_WRONLY|unix.O_RDWR|unix.O_TRUNC) != 0 && flags&(unix.O_CREAT|unix.O_EXCL) != unix.O_CREAT|unix.O_EXCL
	switch {
	case !seen:
		return unseen
	case !c.outside(t), slices.Contains(harmlessDevices(), t.path), t.path == "/dev/pts/ptmx":
	case strings.HasSuffix(t.path, ".sqlite-shm"), strings.HasSuffix(t.path, ".sqlite-wal"):
		// rpm asks for these at every query. Landlock refuses, and SQLite makes do with reading.
	case t.exists && writes, !t.exists && flags&unix.O_CREAT != 0:
		return write + " " + t.path
	}
	return ""
}

// creates judges a call that makes a name, and fails by itself if that is taken.
func creates(p place) judge {
	return func(c call) string {
		if t, seen := c.find(p); !seen {
			return unseen
		} else if c.outside(t) && !t.exists {
			return "create " + t.path
		}
		return ""
	}
}

// alters judges a call that does something to a file, and fails by itself if there is none.
func alters(verb string, p place) judge {
	return func(c call) string {
		t, seen := c.find(p)
		if !seen {
			return verb + " a file"
		} else if c.outside(t) && t.exists {
			return verb + " " + t.path
		}
		return ""
	}
}

// moves judges a call that gives a file another name, or one more.
func moves(verb string, from, to place) judge {
	return func(c call) string {
		source, seen := c.find(from)
		if !seen {
			return unseen
		}
		destination, _ := c.find(to)
		if source.exists && destination.path != "" && (c.outside(source) || c.outside(destination)) {
			return verb + " " + source.path + " to " + destination.path
		}
		return ""
	}
}

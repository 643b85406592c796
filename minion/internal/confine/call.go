package confine

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// call is a system call that waits for its answer.
type call struct {
	thread int
	args   [6]uint64
	// dir is the folder that it may change.
	dir string
}

func (c call) integer(arg int) int { return int(int32(c.args[arg])) }

// proc returns a path in the caller's folder of /proc.
func (c call) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", c.thread, name) }

// memory returns up to size bytes of the caller's. There are none if it may not be read.
func (c call) memory(address, size uint64) []byte {
	file, err := os.Open(c.proc("mem"))
	if err != nil {
		return nil
	}
	defer file.Close()
	data := make([]byte, size)
	n, _ := file.ReadAt(data, int64(address)) // Its memory may end sooner.
	return data[:n]
}

// word returns the 64 bits at an address, or 0.
func (c call) word(address uint64) uint64 {
	if data := c.memory(address, 8); len(data) == 8 {
		return binary.NativeEndian.Uint64(data)
	}
	return 0
}

func (c call) text(arg int) (_ string, readable bool) {
	text, _, ended := bytes.Cut(c.memory(c.args[arg], unix.PathMax), []byte{0})
	return string(text), ended
}

// field returns a number from one of the caller's files of "Name: value" lines, or 0.
func (c call) field(file, name string) int {
	data, _ := os.ReadFile(c.proc(file))
	_, rest, _ := strings.Cut(string(data), "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.Atoi(strings.TrimSpace(line))
	return number
}

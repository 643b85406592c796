package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseExecutable unmaps the pages of the program that a job has touched. They stay in the page
// cache, where the kernel reclaims them sooner than mapped code, and come back when they are next used.
func releaseExecutable() {
	mappings, _ := os.ReadFile("/proc/self/smaps") // Without it there is nothing to release.
	var start, end uintptr
	for line := range strings.Lines(string(mappings)) {
		switch fields := strings.Fields(line); {
		case !strings.HasSuffix(fields[0], ":"):
			if start, end = 0, 0; len(fields) > 5 && strings.HasPrefix(fields[5], "/") && !strings.Contains(fields[1], "w") {
				_, _ = fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			}
		// Pages that were written before they became read-only, such as relocations, would be lost.
		case fields[0] == "Anonymous:" && fields[1] == "0" && start < end:
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}

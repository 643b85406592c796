package confine

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_AARCH64

func olderFileRules() []rule {
	return []rule{{unix.SYS_RENAMEAT, nil, moves("rename", place{path: 1}, place{fd: 2, path: 3})}}
}

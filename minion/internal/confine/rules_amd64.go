package confine

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_X86_64

// olderFileRules are about the calls that newer architectures have only in their forms with "at".
func olderFileRules() []rule {
	file := place{fd: none, follows: true}
	first, second := place{fd: none}, place{fd: none, path: 1}
	return []rule{
		{unix.SYS_OPEN, mayWrite(1), opens(file, 1)},
		{unix.SYS_CREAT, nil, func(c call) string { return c.open(file, unix.O_CREAT|unix.O_WRONLY) }},
		{unix.SYS_MKDIR, nil, creates(first)},
		{unix.SYS_MKNOD, nil, creates(first)},
		{unix.SYS_SYMLINK, nil, creates(second)},
		{unix.SYS_LINK, nil, moves("link", first, second)},
		{unix.SYS_RENAME, nil, moves("rename", first, second)},
		{unix.SYS_RENAMEAT, nil, moves("rename", place{path: 1}, place{fd: 2, path: 3})},
		{unix.SYS_UNLINK, nil, alters("remove", first)},
		{unix.SYS_RMDIR, nil, alters("remove", first)},
		{unix.SYS_CHMOD, nil, alters(changeMode, file)},
		{unix.SYS_CHOWN, nil, alters(changeOwner, file)},
		{unix.SYS_LCHOWN, nil, alters(changeOwner, first)},
		{unix.SYS_UTIME, nil, alters(changeTimes, file)},
		{unix.SYS_UTIMES, nil, alters(changeTimes, file)},
		{unix.SYS_FUTIMESAT, nil, alters(changeTimes, place{path: 1, follows: true})},
	}
}

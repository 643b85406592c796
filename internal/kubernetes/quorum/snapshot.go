package quorum

import (
	"strings"
	"time"
)

// The master and the minion agree on where snapshots are, and on their names.
const (
	SnapshotFolder = "/var/backups/orch-etcd"
	// SnapshotName is a time layout. A new snapshot prunes only files with such a name.
	SnapshotName = "etcd-20060102T150405.000Z.db"
	// KeptMark comes before the release, in the second name of the first snapshot on the way to it.
	KeptMark = ".before-update-to-"
)

// FirstName returns the name that a snapshot was saved under, or "" for any other file.
func FirstName(name string) string {
	if stem, _, kept := strings.Cut(name, KeptMark); kept {
		name = stem + ".db"
	}
	if _, err := time.Parse(SnapshotName, name); err != nil {
		return ""
	}
	return name
}

// IsKept reports whether name is the second name of a snapshot from before an update.
func IsKept(name string) bool { return FirstName(name) != "" && FirstName(name) != name }

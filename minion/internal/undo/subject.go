// Package undo keeps what is needed to take a job's changes back, and takes them back.
//
// A change names its subjects. Each is looked at before the change, and that is on disk before the
// change begins; it is looked at again afterwards. Undo puts back only what still is as the job left it.
package undo

import (
	"context"
	"os"

	"orch/internal/salt/function"
)

// Subject is something that a change may alter. A change with none cannot be undone, and is named as that.
type Subject struct {
	// Kind is nil for a path.
	Kind *Kind
	Name string
	// Data is for the kind's Put.
	Data string
	// Save, if set, keeps files that Put will need. An error means that the change could not be undone.
	Save func(ctx context.Context, keep Keep) error

	scope scope
	// whole is set if no path of the change is put back unless all can be.
	whole bool
	lost  string
}

// Keep stores a file of about that size, under a name that is unique in the job.
type Keep func(name string, size int64, write func(*os.File) error) error

// scope is how much of a path is kept.
type scope int

const (
	itself scope = iota
	throughLinks
	withAllInside
	permsOnly
	permsAndTime
	presenceOnly
	inCache
)

// Path is a file, link or folder that is made, removed or replaced, with any missing folders above it.
// A file's content must be replaced by a rename and not in place, since a hard link may be what keeps it.
func Path(name string) Subject { return Subject{Name: name} }

// File is [Path] for where name leads, if it is a link.
func File(name string) Subject { return Subject{Name: name, scope: throughLinks} }

// Tree is [Path] with all that is inside it, before the change or after.
func Tree(name string) Subject { return Subject{Name: name, scope: withAllInside} }

// Perms is the owner and mode of a path.
func Perms(name string) Subject { return Subject{Name: name, scope: permsOnly} }

// Time is when the file that name leads to was last modified.
func Time(name string) Subject { return Subject{Name: name, scope: permsAndTime} }

// MountPoint is a folder that is made, and whose owner and mode a mount then hides.
func MountPoint(name string) Subject { return Subject{Name: name, scope: presenceOnly} }

// Cached is [Path] for a file of the minion's own, which is not reported, and whose folders stay.
func Cached(name string) Subject { return Subject{Name: name, scope: inCache} }

// Moved is a tree that takes the place of another. Half of that is never undone, which would lose the tree.
func Moved(from, to string) []Subject {
	return []Subject{{Name: from, scope: withAllInside, whole: true}, Tree(to)}
}

// Lost is a part of a change that cannot be undone, such as "what the purge deleted".
func Lost(what string) Subject { return Subject{lost: what} }

// Nothing is for a change that leaves nothing to put back, such as a download into the cache.
func Nothing() []Subject { return []Subject{} }

// Facts is how a subject stands, in parts that are put back each by itself. One that is empty is left out.
type Facts map[string]string

// Kind is a sort of subject that is no path, such as a service.
type Kind struct {
	// Name is in records, so it never changes.
	Name string
	// Look is nil for an action, which is simply done to undo the change.
	Look func(ctx context.Context, env *function.Env, name string) (Facts, error)
	// Describe says what Put does, such as "stop nginx", or "" if nothing is to be done.
	// It shows no fact that may be a secret.
	Describe func(Restoration) string
	Put      func(ctx context.Context, env *function.Env, r Restoration) error
	// Last, if set, reports whether Put must wait until all else is back.
	Last func(Restoration) bool
	// Reacts names the kind of which this action is the reaction to a watch. It is then done only once something
	// that was watched is back, and not if the subject of that kind and name had no facts before.
	Reacts string
	// Stopped, if set, reports whether the subject of a reaction has been stopped, and has not merely failed.
	Stopped func(ctx context.Context, name string) bool
}

// Restoration is what a kind is to put back.
type Restoration struct {
	Name, Data string
	// Facts are those that are to change, as they were. One that there was not is "".
	Facts Facts
	// Watching is set if the change followed from a change to something else.
	Watching bool
	// Folder has what Save kept. It may be missing, and only root can read it.
	Folder string
}

package disk

import (
	"os/user"
	"strconv"
	"syscall"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
)

// Owner is the pair of arguments that says who owns a file.
type Owner struct {
	User  string `arg:"user|owner" doc:"The owner, by name or ID."`
	Group string `arg:"group" doc:"The group, by name or ID."`
}

// notYet stands for the ID of an account that an earlier state would have made. No file has it.
const notYet = -2

// Perms looks the owner up. Under test an unknown name is no error, and matches no file.
func (o Owner) Perms(env *function.Env, mode *Mode) (Perms, error) {
	uid, err := lookup(env, "user", "/etc/passwd", o.User)
	if err != nil {
		return Perms{}, err
	}
	gid, err := lookup(env, "group", "/etc/group", o.Group)
	return Perms{UID: uid, GID: gid, Mode: mode}, err
}

// Describe adds what is set in lacking to changes, by the names that the operator wrote.
func (o Owner) Describe(lacking Perms, changes *value.Dict) *value.Dict {
	if lacking.UID != nil {
		changes.Set("user", o.User)
	}
	if lacking.GID != nil {
		changes.Set("group", o.Group)
	}
	if lacking.Mode != nil {
		changes.Set("mode", lacking.Mode.String())
	}
	return changes
}

// account is a key in the job's memo. It holds the database's version, so that
// what an earlier state did to an account is seen.
type account struct {
	kind, name string
	inode      uint64
	changed    syscall.Timespec
	test       bool
}

func lookup(env *function.Env, kind, database, name string) (*int, error) {
	if name == "" {
		return nil, nil
	}
	if name[0] <= '9' {
		if id, err := strconv.ParseUint(name, 10, 32); err == nil {
			return new(int(id)), nil
		}
	}
	env.Await(database)
	var stat syscall.Stat_t
	_ = syscall.Stat(database, &stat) // Without the file the lookup says what is wrong.
	key := account{kind, name, stat.Ino, stat.Ctim, env.Test}
	if id, known := env.Memo.Load(key); known {
		return id.(*int), nil
	}
	if !isLocal(kind, name) {
		env.AwaitAll() // Other files say how a directory is asked.
	}
	id, err := findID(kind, name)
	if err != nil {
		if !env.Test {
			return nil, err
		}
		id = notYet
	}
	env.Memo.Store(key, &id)
	return &id, nil
}

func isLocal(kind, name string) bool {
	if kind == "group" {
		_, err := user.LookupGroup(name)
		return err == nil
	}
	_, err := user.Lookup(name)
	return err == nil
}

func findID(kind, name string) (int, error) {
	if kind == "group" {
		return process.LookupGroup(name)
	}
	found, err := process.LookupUser(name)
	return found.UID, err
}

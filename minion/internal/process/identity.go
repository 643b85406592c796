package process

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// directoryTimeout is how long LDAP and its like may take to answer.
const directoryTimeout = 30 * time.Second

// Account is a user of the node.
type Account struct {
	Name, Home string
	UID, GID   int
}

// LookupUser finds a user by name or by ID.
func LookupUser(name string) (Account, error) {
	found, err := user.Lookup(name)
	if err != nil {
		found, err = user.LookupId(name)
	}
	if err != nil {
		fields := askDirectory("passwd", name)
		if len(fields) < 6 {
			return Account{}, MissingError(fmt.Sprintf("there is no user %q", name))
		}
		found = &user.User{Username: fields[0], Uid: fields[2], Gid: fields[3], HomeDir: fields[5]}
	}
	account := Account{Name: found.Username, Home: found.HomeDir}
	if account.UID, err = strconv.Atoi(found.Uid); err == nil {
		account.GID, err = strconv.Atoi(found.Gid)
	}
	return account, err
}

// LookupGroup returns the ID of a group that is given by name or by ID.
func LookupGroup(name string) (int, error) {
	if found, err := user.LookupGroup(name); err == nil {
		return strconv.Atoi(found.Gid)
	}
	fields := askDirectory("group", name)
	if len(fields) < 3 {
		return 0, MissingError(fmt.Sprintf("there is no group %q", name))
	}
	return strconv.Atoi(fields[2])
}

// askDirectory finds the accounts that are not in /etc, which a program without libc cannot see.
func askDirectory(database, name string) []string {
	command := Command{Argv: []string{"getent", "--", database, name}, Timeout: directoryTimeout}
	entry, _ := command.Output(context.Background()) // Having none is a failure to getent.
	return strings.Split(entry, ":")
}

// identity returns who to run as, or nil to stay as we are, and that user's variables.
func (c Command) identity(ctx context.Context) (*syscall.Credential, []string, error) {
	self := os.Geteuid()
	credential := &syscall.Credential{Uid: uint32(self), Gid: uint32(os.Getegid()), NoSetGroups: true}
	var variables []string
	if c.User != "" {
		account, err := LookupUser(c.User)
		if err != nil {
			return nil, nil, err
		}
		variables = []string{"HOME=" + account.Home, "USER=" + account.Name, "LOGNAME=" + account.Name}
		if account.UID != self {
			credential = &syscall.Credential{Uid: uint32(account.UID), Gid: uint32(account.GID)}
			if credential.Groups, err = groupsOf(ctx, account.Name); err != nil {
				return nil, nil, err
			}
		}
	}
	if c.Group != "" {
		gid, err := LookupGroup(c.Group)
		if err != nil {
			return nil, nil, err
		}
		credential.Gid = uint32(gid)
	}
	if int(credential.Uid) == self && int(credential.Gid) == os.Getegid() {
		return nil, variables, nil
	}
	return credential, variables, nil
}

func groupsOf(ctx context.Context, name string) ([]uint32, error) {
	listing, err := Output(ctx, "id", "-G", "--", name)
	if err != nil {
		return nil, err
	}
	var groups []uint32
	for word := range strings.FieldsSeq(listing) {
		gid, err := strconv.ParseUint(word, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("the groups of %s: %w", name, err)
		}
		groups = append(groups, uint32(gid))
	}
	return groups, nil
}

package mysql

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/minion/internal/state"
)

const nativePassword = "mysql_native_password"

type account struct{ user, host string }

func (a account) String() string { return a.user + "@" + a.host }
func (a account) quoted() string { return literal(a.user) + "@" + literal(a.host) }

// find returns the account's row, or nil, and whether the server is MariaDB.
func (c connection) find(ctx context.Context, env *function.Env, a account) (row map[string]string, isMariaDB bool, _ error) {
	rows, err := c.rows(ctx, env, "SELECT version() AS version, u.User IS NOT NULL AS found, u.* FROM (SELECT 1) one "+
		"LEFT JOIN mysql.user u ON BINARY u.User = "+literal(a.user)+" AND lower(u.Host) = lower("+literal(a.host)+")")
	if len(rows) == 0 {
		return nil, false, err
	}
	if rows[0]["found"] == "1" {
		row = rows[0]
	}
	return row, strings.Contains(rows[0]["version"], "MariaDB"), err
}

type userArgs struct {
	Name string `arg:"name,required" doc:"The user."`
	Host string `arg:"host" default:"localhost" doc:"Where it connects from."`
	connection
}

type newUserArgs struct {
	userArgs
	Password     string `arg:"password" doc:"Its password, of which only the hash is sent."`
	Hash         string `arg:"password_hash" doc:"The hash, in place of the password."`
	Passwordless bool   `arg:"allow_passwordless" doc:"It may have no password."`
	UnixSocket   bool   `arg:"unix_socket" doc:"With no password, it is the system's user of that name."`
	Plugin       string `arg:"auth_plugin" default:"mysql_native_password" doc:"How it logs in. Another plugin takes password_hash, and not password."`
	Column       string `arg:"password_column" doc:"Has no effect."`
}

// credentials returns the plugin, and what it is to keep.
func (a newUserArgs) credentials(isMariaDB bool) (plugin, hash string, _ error) {
	switch {
	case a.Password != "" && a.Plugin != nativePassword:
		return "", "", fmt.Errorf("a password cannot be compared with what %s keeps; give password_hash", a.Plugin)
	case a.Password != "":
		once := sha1.Sum([]byte(a.Password))
		return a.Plugin, fmt.Sprintf("*%X", sha1.Sum(once[:])), nil
	case a.Hash != "":
		return a.Plugin, a.Hash, nil
	case !a.Passwordless:
		return "", "", errors.New("give password or password_hash, or set allow_passwordless")
	case a.UnixSocket && isMariaDB:
		return "unix_socket", "", nil
	case a.UnixSocket:
		return "auth_socket", "", nil
	}
	return a.Plugin, "", nil
}

func userPresent(ctx context.Context, env *function.Env, args newUserArgs) (state.Change, error) {
	if _, _, err := args.credentials(false); err != nil {
		return state.Change{}, err
	}
	who := account{args.Name, args.Host}
	row, isMariaDB, err := args.find(ctx, env, who)
	if err != nil {
		return state.Change{}, err
	}
	plugin, hash, _ := args.credentials(isMariaDB)
	definition := "USER " + who.quoted() + " IDENTIFIED WITH " + identifier(plugin)
	if hash != "" {
		definition += " AS " + literal(hash)
	}
	switch {
	case row == nil:
		return args.running(env, "create the account "+who.String(), args.Name, "Present", "CREATE "+definition), nil
	case cmp.Or(row["plugin"], nativePassword) != plugin || cmp.Or(row["authentication_string"], row["Password"]) != hash:
		return args.running(env, "change how "+who.String()+" logs in", args.Name, "Updated", "ALTER "+definition), nil
	}
	return state.None("The account %s is as it should be", who), nil
}

func userAbsent(ctx context.Context, env *function.Env, args userArgs) (state.Change, error) {
	who := account{args.Name, args.Host}
	if row, _, err := args.find(ctx, env, who); row == nil {
		return state.None("There is no account %s", who), err
	}
	return args.running(env, "drop the account "+who.String(), args.Name, "Absent", "DROP USER "+who.quoted()), nil
}

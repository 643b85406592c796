package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

type roleOptions struct {
	CreateDB    *bool    `arg:"createdb" doc:"It may create databases."`
	CreateRoles *bool    `arg:"createroles" doc:"It may create roles."`
	Superuser   *bool    `arg:"superuser" doc:"It may do anything."`
	Replication *bool    `arg:"replication" doc:"It may replicate."`
	Inherit     *bool    `arg:"inherit" doc:"It has the privileges of its groups."`
	Login       *bool    `arg:"login" doc:"It may log in."`
	Encrypted   any      `arg:"encrypted" doc:"How the password is hashed: md5 or scram-sha-256. By default a new one is hashed as the server prefers, and either will do."`
	ValidUntil  string   `arg:"valid_until" doc:"When the password expires."`
	Groups      []string `arg:"groups" doc:"Roles that it is a member of. Its others stay."`
}

type roleArgs struct {
	object
	Password        any    `arg:"password" doc:"The password, or its hash. With false, it has none."`
	DefaultPassword string `arg:"default_password" doc:"The password of a new role, which may be changed later."`
	Refresh         bool   `arg:"refresh_password" doc:"Set the password in every run if db_user may not read its hash."`
	roleOptions
}

func rolePresent(logsIn bool) func(context.Context, *function.Env, roleArgs) (state.Change, error) {
	return func(ctx context.Context, env *function.Env, args roleArgs) (state.Change, error) {
		row, err := args.row(ctx, env, `SELECT r.*, r.rolvaliduntil IS NOT DISTINCT FROM %s::timestamptz AS expires,
			array(SELECT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = r.oid) AS groups,
			has_table_privilege('pg_authid', 'SELECT') AS readable, current_setting('password_encryption') AS method
			FROM (SELECT 1) one LEFT JOIN pg_roles r ON rolname = %s`, cmp.Or(args.ValidUntil, "infinity"), args.Name)
		if err != nil {
			return state.Change{}, err
		}
		isNew := row.At("rolname") == nil
		if isNew {
			args.Login = cmp.Or(args.Login, &logsIn)
		}
		if args.Password == "" { // As a template prints a key that is missing. Only false removes a password.
			args.Password = nil
		}
		if isNew && args.Password == nil && args.DefaultPassword != "" {
			args.Password = args.DefaultPassword
		}
		a := args.altering("ROLE")
		args.compare(a, row)
		if err := args.comparePassword(ctx, env, a, row); err != nil {
			return state.Change{}, err
		}
		if isNew {
			statements := slices.Concat([]string{"BEGIN", "CREATE ROLE " + identifier(args.Name)}, a.statements, []string{"COMMIT"})
			return args.running(env, "create the role "+args.Name, "Present", statements...), nil
		}
		return a.change(env), nil
	}
}

func (r roleArgs) compare(a *alteration, row *value.Dict) {
	isNew := row.At("rolname") == nil
	for _, flag := range []struct {
		key, column, keyword string
		wanted               *bool
	}{
		{"createdb", "rolcreatedb", "CREATEDB", r.CreateDB}, {"createroles", "rolcreaterole", "CREATEROLE", r.CreateRoles},
		{"superuser", "rolsuper", "SUPERUSER", r.Superuser}, {"replication", "rolreplication", "REPLICATION", r.Replication},
		{"inherit", "rolinherit", "INHERIT", r.Inherit}, {"login", "rolcanlogin", "LOGIN", r.Login},
	} {
		// Only a superuser may so much as name some flags, so a new role is not told what it has anyway.
		has := row.At(flag.column) == true || isNew && flag.key == "inherit"
		switch {
		case flag.wanted == nil || *flag.wanted == has:
		case has:
			a.set(flag.key, false, " NO"+flag.keyword)
		default:
			a.set(flag.key, true, " "+flag.keyword)
		}
	}
	if r.ValidUntil != "" && row.At("expires") != true {
		a.set("valid_until", r.ValidUntil, clause("VALID UNTIL", r.ValidUntil, literal))
	}
	var joined []string
	for group := range strings.SplitSeq(strings.Join(r.Groups, ","), ",") {
		if group = strings.TrimSpace(group); group != "" && !slices.Contains(value.Texts(row.At("groups")), group) {
			joined = append(joined, group)
			a.changes.Set("groups", value.ListOf(joined))
			a.statements = append(a.statements, "GRANT "+identifier(group)+" TO "+identifier(r.Name))
		}
	}
}

func (r roleArgs) comparePassword(ctx context.Context, env *function.Env, a *alteration, row *value.Dict) error {
	method, _ := r.Encrypted.(string)
	if r.Encrypted == true {
		method = methodMD5
	}
	if method != "" && method != methodMD5 && method != methodSCRAM {
		return fmt.Errorf("encrypted is md5 or scram-sha-256, not %q", method)
	}
	if r.Password == nil {
		return nil
	}
	password := value.Str(r.Password)
	if r.Password == false {
		password = ""
	}
	switch {
	case row.At("rolname") == nil:
	case row.At("readable") == true:
		secret, err := r.row(ctx, env, "SELECT coalesce(rolpassword, '') AS hash FROM pg_authid WHERE rolname = %s", r.Name)
		if err != nil || verifies(value.Str(secret.At("hash")), r.Name, password, method) {
			return err
		}
	case !r.Refresh:
		return fmt.Errorf("only a superuser can compare the password of %s; set refresh_password, or use default_password", r.Name)
	}
	hash, err := hashOf(r.Name, password, cmp.Or(method, value.Str(row.At("method"))))
	if method != "" {
		a.statements = append(a.statements, "SET password_encryption = "+literal(method))
	}
	a.set("password", true, cmp.Or(clause("PASSWORD", hash, literal), " PASSWORD NULL"))
	return err
}

package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

type privilegesArgs struct {
	Role       string   `arg:"name,required" doc:"The role, or PUBLIC."`
	Object     string   `arg:"object_name,required" doc:"What they are on. ALL is every table, sequence or function of the schema."`
	Type       string   `arg:"object_type,required" doc:"table, sequence, function, schema, database, tablespace or language; or group, for membership."`
	Privileges []string `arg:"privileges" doc:"Such as SELECT or ALL. When revoking, all by default."`
	Schema     string   `arg:"prepend" default:"public" doc:"The schema of a table, a sequence or a function."`
	connection
}

type grantArgs struct {
	privilegesArgs
	GrantOption bool `arg:"grant_option" doc:"The role may grant them in turn."`
}

// grantable is a type of object.
type grantable struct {
	privileges string
	// objects is a query for the quoted name and the ACL of those that match the object %[1]s in the schema %[2]s.
	objects string
}

func grantables() map[string]grantable {
	relations := func(kinds, acl string) string {
		return `SELECT c.oid::regclass::text, coalesce(relacl, acldefault('` + acl + `', relowner))
			FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
			WHERE relkind IN (` + kinds + `) AND nspname = %[2]s AND (relname = %[1]s OR %[1]s = 'ALL')`
	}
	global := func(catalog, prefix, owner, acl string) string {
		return "SELECT quote_ident(" + prefix + "name), coalesce(" + prefix + "acl, acldefault('" + acl + "', " + owner + ")) " +
			"FROM " + catalog + " WHERE " + prefix + "name = %[1]s"
	}
	return map[string]grantable{
		"table":    {"SELECT INSERT UPDATE DELETE TRUNCATE REFERENCES TRIGGER", relations("'r', 'v', 'm', 'f', 'p'", "r")},
		"sequence": {"USAGE SELECT UPDATE", relations("'S'", "s")},
		"function": {"EXECUTE", `SELECT p.oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner))
			FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE prokind <> 'p' AND CASE
			WHEN strpos(%[1]s, '(') > 0 THEN p.oid = to_regprocedure(quote_ident(%[2]s) || '.' || %[1]s)
			ELSE nspname = %[2]s AND (proname = %[1]s OR %[1]s = 'ALL') END`},
		"schema":     {"USAGE CREATE", global("pg_namespace", "nsp", "nspowner", "n")},
		"database":   {"CONNECT CREATE TEMPORARY", global("pg_database", "dat", "datdba", "d")},
		"tablespace": {"CREATE", global("pg_tablespace", "spc", "spcowner", "t")},
		"language":   {"USAGE", global("pg_language", "lan", "lanowner", "l")},
	}
}

func (a privilegesArgs) grantee() string {
	if strings.EqualFold(a.Role, "public") {
		return "PUBLIC"
	}
	return identifier(a.Role)
}

// wanted returns the privileges, which are all keywords that we know, and how a statement names them.
// ALL stays ALL there, since a newer server has more.
func (a privilegesArgs) wanted() (wanted []string, spelled string, _ error) {
	kind, known := grantables()[a.Type]
	if !known {
		return nil, "", fmt.Errorf("object_type %q is none of table, sequence, function, schema, database, tablespace, language and group", a.Type)
	}
	all := strings.Fields(kind.privileges)
	for name := range strings.SplitSeq(strings.ToUpper(strings.Join(a.Privileges, ",")), ",") {
		switch name = strings.TrimSpace(name); {
		case name == "ALL" || name == "ALL PRIVILEGES":
			return all, "ALL", nil
		case name == "TEMP" && a.Type == "database":
			name = "TEMPORARY"
		case !slices.Contains(all, name):
			return nil, "", fmt.Errorf("a %s has no privilege %q; it has ALL, %s", a.Type, name, strings.Join(all, ", "))
		}
		wanted = append(wanted, name)
	}
	return wanted, strings.Join(wanted, ", "), nil
}

// held returns each object with the privileges that were granted to the role, and those that it may grant.
func (a privilegesArgs) held(ctx context.Context, env *function.Env) ([]*value.Dict, error) {
	const granted = `SELECT privilege_type FROM aclexplode(acl) WHERE grantee =
		CASE WHEN lower(%[3]s) = 'public' THEN 0::oid ELSE (SELECT oid FROM pg_roles WHERE rolname = %[3]s) END`
	return a.rows(ctx, env, "SELECT name, array("+granted+") AS held, array("+granted+" AND is_grantable) AS grantable "+
		"FROM ("+grantables()[a.Type].objects+") o (name, acl) ORDER BY name", a.Object, a.Schema, a.Role)
}

func (a privilegesArgs) membership(ctx context.Context, env *function.Env) (*value.Dict, error) {
	return a.row(ctx, env, `SELECT admin_option FROM pg_auth_members
		WHERE pg_get_userbyid(roleid) = %s AND pg_get_userbyid(member) = %s ORDER BY admin_option DESC`, a.Object, a.Role)
}

// grants returns the statements that are due.
func (a grantArgs) grants(ctx context.Context, env *function.Env) (statements []string, _ error) {
	column, option := "held", ""
	if a.Type == "group" {
		row, err := a.membership(ctx, env)
		if row != nil && (!a.GrantOption || row.At("admin_option") == true) {
			return nil, nil
		}
		if a.GrantOption {
			option = " WITH ADMIN OPTION"
		}
		return []string{"GRANT " + identifier(a.Object) + " TO " + a.grantee() + option}, err
	}
	wanted, spelled, err := a.wanted()
	if err != nil {
		return nil, err
	}
	objects, err := a.held(ctx, env)
	if err == nil && len(objects) == 0 && a.Object != "ALL" {
		return nil, process.MissingError(fmt.Sprintf("there is no %s %s; check prepend and maintenance_db", a.Type, a.Object))
	}
	if a.GrantOption {
		column, option = "grantable", " WITH GRANT OPTION"
	}
	for _, o := range objects {
		if slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(value.Texts(o.At(column)), name) }) {
			statements = append(statements, fmt.Sprintf("GRANT %s ON %s %s TO %s%s", spelled, a.Type, o.At("name"), a.grantee(), option))
		}
	}
	return statements, err
}

func (a privilegesArgs) revocations(ctx context.Context, env *function.Env) (statements []string, _ error) {
	if a.Type == "group" {
		if row, err := a.membership(ctx, env); row == nil {
			return nil, err
		}
		return []string{"REVOKE " + identifier(a.Object) + " FROM " + a.grantee()}, nil
	}
	if len(a.Privileges) == 0 {
		a.Privileges = []string{"ALL"}
	}
	unwanted, spelled, err := a.wanted()
	if err != nil {
		return nil, err
	}
	objects, err := a.held(ctx, env)
	for _, o := range objects {
		if slices.ContainsFunc(value.Texts(o.At("held")), func(name string) bool { return spelled == "ALL" || slices.Contains(unwanted, name) }) {
			statements = append(statements, fmt.Sprintf("REVOKE %s ON %s %s FROM %s", spelled, a.Type, o.At("name"), a.grantee()))
		}
	}
	return statements, err
}

func privilegesPresent(ctx context.Context, env *function.Env, args grantArgs) (state.Change, error) {
	return args.settling(ctx, env, "Present", args.grants)
}

func privilegesAbsent(ctx context.Context, env *function.Env, args privilegesArgs) (state.Change, error) {
	return args.settling(ctx, env, "Absent", args.revocations)
}

// settling runs what is due, and then asks again, because a server only warns of what it may not grant or revoke.
func (a privilegesArgs) settling(ctx context.Context, env *function.Env, outcome string, due func(context.Context, *function.Env) ([]string, error)) (state.Change, error) {
	statements, err := due(ctx, env)
	if err != nil || len(statements) == 0 {
		return state.None("The privileges of %s on %s are as they should be", a.Role, a.Object), err
	}
	change := object{a.Role, a.connection}.running(env, "change the privileges of "+a.Role+" on "+a.Object, outcome, statements...)
	run := change.Apply
	change.Apply = func(ctx context.Context, done *state.Outcome) error {
		if err := run(ctx, done); err != nil {
			return err
		}
		left, err := due(ctx, env)
		if len(left) > 0 && err == nil {
			return fmt.Errorf("%s had no effect; connect as the owner, or as the role that granted them", left[0])
		}
		return err
	}
	return change, nil
}

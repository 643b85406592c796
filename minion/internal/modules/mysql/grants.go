package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

const (
	allPrivileges = "ALL PRIVILEGES"
	grantOption   = "GRANT OPTION"
)

type grantArgs struct {
	Name        string   `arg:"name,required" doc:"What to call it in the changes."`
	Privileges  []string `arg:"grant,required" doc:"The privileges, such as select,insert or all privileges."`
	On          string   `arg:"database,required" doc:"DATABASE.TABLE, where either may be *."`
	User        string   `arg:"user,required" doc:"The user."`
	Host        string   `arg:"host" default:"localhost" doc:"Where it connects from."`
	GrantOption bool     `arg:"grant_option" doc:"The privilege of granting them in turn."`
	Escape      bool     `arg:"escape" default:"true" doc:"With false, _ in the database's name matches any character, as % does."`
	connection
}

// target is what the privileges are on, as SHOW GRANTS writes it.
func (a grantArgs) target() (string, error) {
	at := strings.LastIndexByte(a.On, '.')
	if at < 1 || at == len(a.On)-1 {
		return "", fmt.Errorf("database is DATABASE.TABLE, such as shop.*, and not %q", a.On)
	}
	parts := []string{a.On[:at], a.On[at+1:]}
	if a.Escape && parts[1] == "*" {
		parts[0] = strings.ReplaceAll(parts[0], "_", `\_`)
	}
	for i, part := range parts {
		if !a.Escape {
			part = strings.Trim(part, "`")
		}
		if part != "*" {
			parts[i] = identifier(part)
		}
	}
	return strings.Join(parts, "."), nil
}

// canonical returns the name of a privilege that every version of either server takes.
func canonical(name string) string {
	synonyms := map[string]string{
		"ALL": allPrivileges, "REPLICATION REPLICA": "REPLICATION SLAVE", "REPLICA MONITOR": "SLAVE MONITOR", "BINLOG MONITOR": "REPLICATION CLIENT",
	}
	return cmp.Or(synonyms[name], name)
}

// privileges returns words alone, which need no quotes.
func (a grantArgs) privileges() (names []string, _ error) {
	for name := range strings.SplitSeq(strings.ToUpper(strings.Join(a.Privileges, ",")), ",") {
		name = strings.Join(strings.Fields(name), " ")
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return (r < 'A' || r > 'Z') && r != ' ' && r != '_' }) {
			return nil, fmt.Errorf("%q is not the name of a privilege; those on single columns are not supported", name)
		}
		if name != "USAGE" { // Every account has it.
			names = append(names, canonical(name))
		}
	}
	if a.GrantOption && !slices.Contains(names, grantOption) {
		names = append(names, grantOption)
	}
	return names, nil
}

// comparison is what a state names, and what the account has there.
type comparison struct {
	account
	target      string
	row         map[string]string
	named, held []string
}

func (a grantArgs) compare(ctx context.Context, env *function.Env) (c comparison, err error) {
	c.account = account{a.User, a.Host}
	if c.target, err = a.target(); err != nil {
		return c, err
	}
	var isMariaDB bool
	if c.row, isMariaDB, err = a.find(ctx, env, c.account); err != nil {
		return c, err
	}
	if c.named, err = a.privileges(); err != nil || c.row == nil {
		return c, err
	}
	grants, err := a.rows(ctx, env, "SHOW GRANTS FOR "+c.quoted())
	for _, row := range grants {
		for _, grant := range row {
			list, rest, found := strings.Cut(strings.TrimPrefix(grant, "GRANT "), " ON "+c.target+" TO ")
			if !found {
				continue
			}
			for name := range strings.SplitSeq(list, ",") {
				c.held = append(c.held, canonical(strings.TrimSpace(name)))
			}
			if strings.Contains(rest, " WITH "+grantOption) {
				c.held = append(c.held, grantOption)
			}
		}
	}
	if !isMariaDB && c.target == "*.*" && hasEveryColumn(c.row) { // MySQL 8 spells ALL out.
		c.held = append(c.held, allPrivileges)
	}
	return c, err
}

// hasEveryColumn reports whether a row of mysql.user has all its privileges, but for that of granting.
func hasEveryColumn(row map[string]string) bool {
	for column, has := range row {
		if strings.HasSuffix(column, "_priv") && column != "Grant_priv" && has != "Y" {
			return false
		}
	}
	return true
}

func (c comparison) holds(name string) bool {
	return slices.Contains(c.held, name) || name != grantOption && slices.Contains(c.held, allPrivileges)
}

type presentArgs struct {
	grantArgs
	TLS any `arg:"ssl_option" doc:"What the account's connections must have, as a list of {SSL: true}, {X509: true}, or SUBJECT, ISSUER and CIPHER with their values."`
}

func grantsPresent(ctx context.Context, env *function.Env, args presentArgs) (state.Change, error) {
	c, err := args.compare(ctx, env)
	if err != nil {
		return state.Change{}, err
	}
	if c.row == nil { // GRANT would create it, with no password.
		return state.Change{}, process.MissingError(fmt.Sprintf("there is no account %s; add it with mysql_user.present", c))
	}
	var statements []string
	for _, name := range c.named {
		if !c.holds(name) {
			statements = append(statements, "GRANT "+name+" ON "+c.target+" TO "+c.quoted())
		}
	}
	requirement, err := args.requirement(c.row)
	if requirement != "" {
		statements = append(statements, "ALTER USER "+c.quoted()+" REQUIRE "+requirement)
	}
	if err != nil || len(statements) == 0 {
		return state.None("%s has the privileges on %s", c, args.On), err
	}
	return args.running(env, fmt.Sprintf("grant privileges on %s to %s", args.On, c), args.Name, "Present", statements...), nil
}

// requirement returns what is to follow REQUIRE, or "" if the account has it.
func (a presentArgs) requirement(row map[string]string) (string, error) {
	items, isList := value.Items(a.TLS)
	if !isList && value.Truthy(a.TLS) {
		return "", fmt.Errorf("ssl_option is a list, such as [{SSL: true}], and not %s", value.Repr(a.TLS))
	}
	columns := map[string]string{"SUBJECT": "x509_subject", "ISSUER": "x509_issuer", "CIPHER": "ssl_cipher"}
	var details []string
	kind, met := "", true
	for _, item := range items {
		option, _ := item.(*value.Dict)
		for key, v := range option.All() {
			switch name := strings.ToUpper(value.Str(key)); {
			case !value.Truthy(v):
			case name == "SSL" || name == "X509":
				kind = max(kind, name)
			case columns[name] != "":
				details = append(details, name+" "+literal(value.Str(v)))
				met = met && row[columns[name]] == value.Str(v)
			default:
				return "", fmt.Errorf("ssl_option has no %s; it has SSL, X509, SUBJECT, ISSUER and CIPHER", name)
			}
		}
	}
	switch {
	case details != nil && !met:
		return strings.Join(details, " AND "), nil
	case details != nil || row["ssl_type"] == strings.Replace(kind, "SSL", "ANY", 1):
		return "", nil
	}
	return kind, nil
}

func grantsAbsent(ctx context.Context, env *function.Env, args grantArgs) (state.Change, error) {
	c, err := args.compare(ctx, env)
	hasAny := slices.ContainsFunc(c.held, func(name string) bool { return name != "USAGE" && name != grantOption })
	var statements []string
	for _, name := range c.named {
		if c.holds(name) || name == allPrivileges && hasAny {
			statements = append(statements, "REVOKE "+name+" ON "+c.target+" FROM "+c.quoted())
		}
	}
	if err != nil || len(statements) == 0 {
		return state.None("%s does not have the privileges on %s", c, args.On), err
	}
	return args.running(env, fmt.Sprintf("revoke privileges on %s from %s", args.On, c), args.Name, "Absent", statements...), nil
}

package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// connection holds the arguments that say how the server is reached.
type connection struct {
	User     string `arg:"db_user" doc:"The role to connect as; by default the setting postgres.user."`
	Host     string `arg:"db_host" doc:"The server's address, or the directory of its socket; by default the setting postgres.host."`
	Port     string `arg:"db_port" doc:"The server's port; by default the setting postgres.port."`
	Database string `arg:"maintenance_db" doc:"The database to connect to; by default the setting postgres.maintenance_db, or postgres."`
	Secret   string `arg:"db_password" doc:"The password of db_user; by default the setting postgres.pass."`
	RunAs    string `arg:"user|runas" doc:"The user that psql runs as. Over a socket, it is postgres by default."`
}

// run gives psql a script on its standard input, and the rest in its environment.
func (c connection) run(ctx context.Context, env *function.Env, script string) (string, error) {
	if strings.Contains(script, "\x00") {
		return "", errors.New("PostgreSQL takes no text with a NUL in it")
	}
	var programs string
	err := state.FillFromSettings(ctx, env, map[string]*string{
		"postgres.user": &c.User, "postgres.host": &c.Host, "postgres.port": &c.Port,
		"postgres.maintenance_db": &c.Database, "postgres.pass": &c.Secret, "postgres.bins_dir": &programs,
	})
	if err != nil {
		return "", err
	}
	if c.Host == "" || filepath.IsAbs(c.Host) {
		c.RunAs = cmp.Or(c.RunAs, "postgres")
	}
	out, err := process.Command{
		// A terse error does not repeat the statement, which may hold a password.
		Argv: []string{filepath.Join(programs, "psql"), "-XqAtw", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"},
		Env: process.Flags("PGUSER", c.User, "PGHOST", c.Host, "PGPORT", c.Port, "PGDATABASE", cmp.Or(c.Database, "postgres"),
			"PGPASSWORD", c.Secret, "PGCLIENTENCODING", "UTF8", "PGCONNECT_TIMEOUT", "30", "LC_ALL", "C"),
		Stdin: script, User: process.WithHome(c.RunAs), Dir: "/",
	}.Output(ctx)
	if exit, failed := errors.AsType[*process.ExitError](err); failed {
		exit.Argv = exit.Argv[:1]
	}
	return out, err
}

// rows returns those of a query, in which each %s stands for one of texts.
func (c connection) rows(ctx context.Context, env *function.Env, query string, texts ...string) ([]*value.Dict, error) {
	literals := make([]any, len(texts))
	for i, text := range texts {
		literals[i] = literal(text)
	}
	out, err := c.run(ctx, env, "SELECT coalesce(json_agg(q), '[]') FROM ("+fmt.Sprintf(query, literals...)+") q;")
	if err != nil {
		return nil, err
	}
	parsed, err := value.ParseJSON([]byte(out))
	items, _ := value.Items(parsed)
	rows := make([]*value.Dict, len(items))
	for i, item := range items {
		rows[i], _ = item.(*value.Dict)
	}
	return rows, err
}

// row is rows for a query that has one row, or gives nil.
func (c connection) row(ctx context.Context, env *function.Env, query string, texts ...string) (*value.Dict, error) {
	rows, err := c.rows(ctx, env, query, texts...)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], err
}

// literal means the same whatever standard_conforming_strings is.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(text) + "'"
}

func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// clause returns a part of a statement, or "" if text is empty.
func clause(keyword, text string, quote func(string) string) string {
	if text == "" {
		return ""
	}
	return " " + keyword + " " + quote(text)
}

// object is something on the server that has a name.
type object struct {
	Name string `arg:"name,required" doc:"Its name."`
	connection
}

// running returns the change that runs statements, and reports outcome under the object's name.
func (o object) running(env *function.Env, summary string, outcome any, statements ...string) state.Change {
	return state.Change{Summary: summary, Changes: value.NewDict(o.Name, outcome),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			_, err := o.run(ctx, env, strings.Join(statements, ";\n")+";\n")
			return err
		}}
}

func (o object) creating(env *function.Env, kind, options string) state.Change {
	return o.running(env, "create the "+strings.ToLower(kind)+" "+o.Name, "Present", "CREATE "+kind+" "+identifier(o.Name)+options)
}

// alteration collects what differs in an object that is there.
type alteration struct {
	object
	kind       string
	changes    *value.Dict
	statements []string
}

func (o object) altering(kind string) *alteration {
	return &alteration{object: o, kind: kind, changes: value.NewDict()}
}

// set notes a new value, and the end of the ALTER statement that gives it.
func (a *alteration) set(key string, v any, ending string) {
	a.changes.Set(key, v)
	a.statements = append(a.statements, "ALTER "+a.kind+" "+identifier(a.Name)+ending)
}

// keep is set for a name that is given, and differs from that in the row.
func (a *alteration) keep(row *value.Dict, key, name, keyword string) {
	if name != "" && row.At(key) != name {
		a.set(key, name, clause(keyword, name, identifier))
	}
}

func (a *alteration) change(env *function.Env) state.Change {
	what := strings.ToLower(a.kind) + " " + a.Name
	if len(a.statements) == 0 {
		return state.None("The %s is as it should be", what)
	}
	return a.running(env, "alter the "+what, a.changes, a.statements...)
}

func (o object) drop(ctx context.Context, env *function.Env, kind, catalog, column, options string) (state.Change, error) {
	what := strings.ToLower(kind) + " " + o.Name
	if row, err := o.row(ctx, env, "SELECT 1 FROM "+catalog+" WHERE "+column+" = %s", o.Name); row == nil {
		return state.None("There is no %s", what), err
	}
	return o.running(env, "drop the "+what, "Absent", "DROP "+kind+" "+identifier(o.Name)+options), nil
}

func dropping(kind, catalog, column string) func(context.Context, *function.Env, object) (state.Change, error) {
	return func(ctx context.Context, env *function.Env, o object) (state.Change, error) {
		return o.drop(ctx, env, kind, catalog, column, "")
	}
}

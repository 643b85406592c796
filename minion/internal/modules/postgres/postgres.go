// Package postgres manages what a PostgreSQL server holds, with the node's own psql.
package postgres

import (
	"context"
	"encoding/csv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

// States returns the postgres states.
func States() []state.Func {
	return state.Tentative(
		state.New("postgres_user.present", "Have a role that may log in.", rolePresent(true)),
		state.New("postgres_user.absent", "Drop a role.", dropping("ROLE", "pg_roles", "rolname")),
		state.New("postgres_group.present", "Have a role that by default may not log in.", rolePresent(false)),
		state.New("postgres_group.absent", "Drop a role.", dropping("ROLE", "pg_roles", "rolname")),
		state.New("postgres_database.present", "Have a database. Its encoding and locale cannot be changed later.", databasePresent).Without("owner_recurse"),
		state.New("postgres_database.absent", "Drop a database, with all its data.", dropping("DATABASE", "pg_database", "datname")),
		state.New("postgres_tablespace.present", "Have a tablespace.", tablespacePresent),
		state.New("postgres_tablespace.absent", "Drop a tablespace.", dropping("TABLESPACE", "pg_tablespace", "spcname")),
		state.New("postgres_schema.present", "Have a schema.", schemaPresent),
		state.New("postgres_schema.absent", "Drop a schema that is empty.", schemaAbsent),
		state.New("postgres_extension.present", "Have an extension in the database maintenance_db.", extensionPresent).Without("from_version"),
		state.New("postgres_extension.absent", "Drop an extension.", extensionAbsent),
		state.New("postgres_privileges.present", "Grant privileges to a role. Its others stay.", privilegesPresent),
		state.New("postgres_privileges.absent", "Revoke privileges from a role.", privilegesAbsent),
		state.New("postgres_cluster.present", "Create a cluster with Debian's pg_createcluster, unless it is there.", clusterPresent),
		state.New("postgres_cluster.absent", "Stop a cluster, and drop it with all its data.", clusterAbsent),
	)
}

// Functions returns the postgres functions.
func Functions() []function.Func {
	return []function.Func{
		function.HeedsTest("postgres.psql_query", "Return the rows of a query, as text by column. Under test its transaction is read-only.", psqlQuery),
		function.Changes("postgres.user_create", "Create a role that may log in, or bring it in line.", userCreate),
	}
}

// login is a [connection] as execution functions spell it.
type login struct {
	User     string `arg:"user" doc:"The role to connect as."`
	Host     string `arg:"host" doc:"The server's address, or the directory of its socket."`
	Port     string `arg:"port" doc:"The server's port."`
	Database string `arg:"maintenance_db" doc:"The database to connect to."`
	Secret   string `arg:"password" doc:"The password of user."`
	RunAs    string `arg:"runas" doc:"The user that psql runs as."`
}

type queryArgs struct {
	Query string `arg:"query,required" doc:"A statement that returns rows."`
	login
	Write bool `arg:"write" doc:"The statement changes something."`
}

func psqlQuery(ctx context.Context, env *function.Env, args queryArgs) (any, error) {
	script := "COPY (" + strings.TrimRight(args.Query, "; \t\r\n") + "\n) TO STDOUT WITH CSV HEADER;"
	switch {
	case env.Test && args.Write:
		return nil, function.Decline(ctx, "call postgres.psql_query with write")
	case env.Test:
		script = "START TRANSACTION READ ONLY; " + script
	case args.Write:
		script = "START TRANSACTION READ WRITE; " + script + " COMMIT;"
	}
	out, err := connection(args.login).run(ctx, env, script)
	if err != nil {
		return nil, err
	}
	// A row whose one column is NULL is an empty line, which the reader would pass over.
	records, err := csv.NewReader(strings.NewReader(withoutEmptyRecords(out))).ReadAll()
	rows := value.NewList()
	for _, record := range records[min(1, len(records)):] {
		row := value.NewDict()
		for i, column := range records[0] {
			row.Set(column, record[i])
		}
		rows.Append(row)
	}
	return rows, err
}

func withoutEmptyRecords(text string) string {
	var filled strings.Builder
	quotes := 0
	for line := range strings.Lines(text) {
		if line == "\n" && quotes%2 == 0 {
			filled.WriteString(`""`)
		}
		quotes += strings.Count(line, `"`)
		filled.WriteString(line)
	}
	return filled.String()
}

type createArgs struct {
	Name string `arg:"username,required" doc:"The role."`
	login
	RolePassword any `arg:"rolepassword" doc:"Its password."`
	roleOptions
}

func userCreate(ctx context.Context, env *function.Env, args createArgs) (any, error) {
	role := roleArgs{object: object{args.Name, connection(args.login)}, Password: args.RolePassword, roleOptions: args.roleOptions}
	return state.Succeeding(rolePresent(true))(ctx, env, role)
}

// Package mysql manages the users, databases and grants of MariaDB and MySQL, with the node's own client.
package mysql

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the mysql states.
func States() []state.Func {
	states := state.Tentative(
		state.New("mysql_database.present", "Have a database.", databasePresent),
		state.New("mysql_database.absent", "Drop a database, with all its data.", databaseAbsent),
		state.New("mysql_user.present", "Have an account, with its way to log in.", userPresent),
		state.New("mysql_user.absent", "Drop an account.", userAbsent),
		state.New("mysql_grants.present", "Grant privileges to an account. Its others stay.", grantsPresent).Without("revoke_first"),
		state.New("mysql_grants.absent", "Revoke privileges from an account.", grantsAbsent),
	)
	for i := range states {
		states[i] = states[i].Without("connection_conv", "connection_default_group", "client_flags")
	}
	return states
}

// connection holds the arguments that say how the server is reached.
type connection struct {
	Server      string `arg:"connection_host" doc:"The server's address; by default the setting mysql.host."`
	Port        string `arg:"connection_port" doc:"Its port; by default the setting mysql.port."`
	Socket      string `arg:"connection_unix_socket" doc:"Its socket; by default the setting mysql.unix_socket."`
	Login       string `arg:"connection_user" doc:"The user to connect as; by default the setting mysql.user."`
	LoginSecret string `arg:"connection_pass" doc:"That user's password; by default the setting mysql.pass."`
	DefaultFile string `arg:"connection_default_file" doc:"A file of the client's options; by default the setting mysql.default_file."`
	Unused      string `arg:"connection_db" doc:"Has no effect."`
	Charset     string `arg:"connection_charset" doc:"Has no effect: it is always utf8mb4."`
}

// run gives the client a script on its standard input, and the password in a file.
func (c connection) run(ctx context.Context, env *function.Env, script string) (string, error) {
	settings := map[string]*string{
		"mysql.host": &c.Server, "mysql.port": &c.Port, "mysql.unix_socket": &c.Socket,
		"mysql.user": &c.Login, "mysql.pass": &c.LoginSecret, "mysql.default_file": &c.DefaultFile,
	}
	if c.DefaultFile != "" { // As in Salt, a state's own file stands in for all settings.
		settings = nil
	}
	if err := state.FillFromSettings(ctx, env, settings); err != nil {
		return "", err
	}
	options := c.DefaultFile
	if c.LoginSecret != "" {
		text := "[client]\npassword=\"" + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(c.LoginSecret) + "\"\n"
		if c.DefaultFile != "" {
			text = "!include " + c.DefaultFile + "\n" + text
		}
		var err error
		if options, err = process.TempFile("", text); err != nil {
			return "", err
		}
		defer os.Remove(options)
	}
	program := "mariadb"
	if _, err := exec.LookPath(program); err != nil {
		program = "mysql"
	}
	out, err := process.Command{
		Argv: slices.Concat([]string{program},
			process.Flags("--defaults-file", options, "--host", c.Server, "--port", c.Port, "--socket", c.Socket, "--user", c.Login),
			[]string{"--batch", "--column-names", "--binary-mode", "--skip-force", "--default-character-set=utf8mb4", "--connect-timeout=30"}),
		// The server's own mode could change what a quote or a backslash means.
		Stdin: "SET SESSION sql_mode = '', sql_quote_show_create = 1;\n" + script + ";\n", User: process.WithHome(""),
	}.Output(ctx)
	if exit, failed := errors.AsType[*process.ExitError](err); failed {
		// The client repeats the statement, and the server the part that it cannot read. Either may hold a password.
		exit.Stderr, _, _ = strings.Cut(exit.Stderr[strings.LastIndex(exit.Stderr, "\nERROR ")+1:], " near '")
		exit.Argv, exit.Stdout = exit.Argv[:1], ""
	}
	return out, err
}

// rows returns those of a query, each by the names of its columns.
func (c connection) rows(ctx context.Context, env *function.Env, query string) (rows []map[string]string, _ error) {
	out, err := c.run(ctx, env, query)
	unescape := strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\0`, "\x00")
	header, body, _ := strings.Cut(out, "\n")
	columns := strings.Split(header, "\t")
	for line := range strings.Lines(body) {
		row := map[string]string{}
		for i, field := range strings.SplitN(strings.TrimSuffix(line, "\n"), "\t", len(columns)) {
			row[columns[i]] = unescape.Replace(field)
		}
		rows = append(rows, row)
	}
	return rows, err
}

// running returns the change that runs statements, and reports outcome under name.
func (c connection) running(env *function.Env, summary, name, outcome string, statements ...string) state.Change {
	return state.Change{Summary: summary, Changes: value.NewDict(name, outcome),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			_, err := c.run(ctx, env, strings.Join(statements, ";\n"))
			return err
		}}
}

func literal(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", "''", "\x00", `\0`, "\n", `\n`, "\r", `\r`).Replace(text) + "'"
}

func identifier(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

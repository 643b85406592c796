package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

type owned struct {
	object
	Owner string `arg:"owner" doc:"The role that owns it."`
}

type databaseArgs struct {
	owned
	Tablespace string `arg:"tablespace" doc:"Its default tablespace."`
	Encoding   string `arg:"encoding" doc:"Its encoding."`
	Collate    string `arg:"lc_collate" doc:"The locale that sorts its text."`
	CType      string `arg:"lc_ctype" doc:"The locale that classifies its characters."`
	Template   string `arg:"template" doc:"The database that a new one is copied from."`
}

func databasePresent(ctx context.Context, env *function.Env, args databaseArgs) (state.Change, error) {
	row, err := args.row(ctx, env, `SELECT pg_get_userbyid(datdba) AS owner, spcname AS tablespace, datcollate, datctype,
		pg_encoding_to_char(encoding) AS encoding, encoding = pg_char_to_encoding(%s) AS encoded
		FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace WHERE datname = %s`, args.Encoding, args.Name)
	if err != nil {
		return state.Change{}, err
	}
	if row == nil {
		return args.creating(env, "DATABASE", clause("OWNER", args.Owner, identifier)+clause("TEMPLATE", args.Template, identifier)+
			clause("ENCODING", args.Encoding, literal)+clause("LC_COLLATE", args.Collate, literal)+
			clause("LC_CTYPE", args.CType, literal)+clause("TABLESPACE", args.Tablespace, identifier)), nil
	}
	differs := func(wanted, column string) bool {
		return wanted != "" && !strings.EqualFold(strings.ReplaceAll(wanted, "-", ""), strings.ReplaceAll(value.Str(row.At(column)), "-", ""))
	}
	if args.Encoding != "" && row.At("encoded") != true || differs(args.Collate, "datcollate") || differs(args.CType, "datctype") {
		return state.Change{}, fmt.Errorf("the database %s has the encoding %s, lc_collate %s and lc_ctype %s, which only a dump and a restore can change",
			args.Name, row.At("encoding"), row.At("datcollate"), row.At("datctype"))
	}
	a := args.altering("DATABASE")
	a.keep(row, "owner", args.Owner, "OWNER TO")
	a.keep(row, "tablespace", args.Tablespace, "SET TABLESPACE")
	return a.change(env), nil
}

type tablespaceArgs struct {
	owned
	Directory disk.Path     `arg:"directory,required" doc:"Its directory, which must be there and belong to the server's user."`
	Options   process.Pairs `arg:"options" doc:"Options such as seq_page_cost."`
}

func tablespacePresent(ctx context.Context, env *function.Env, args tablespaceArgs) (state.Change, error) {
	row, err := args.row(ctx, env, `SELECT pg_get_userbyid(spcowner) AS owner, pg_tablespace_location(oid) AS directory, spcoptions
		FROM pg_tablespace WHERE spcname = %s`, args.Name)
	if err != nil {
		return state.Change{}, err
	}
	var options []string
	a := args.altering("TABLESPACE")
	for _, option := range args.Options {
		key, text, _ := strings.Cut(option, "=")
		if !slices.Contains(value.Texts(row.At("spcoptions")), option) {
			options = append(options, identifier(key)+" = "+literal(text))
			a.set(key, text, " SET ("+options[len(options)-1]+")")
		}
	}
	if row == nil {
		inParentheses := func(text string) string { return "(" + text + ")" }
		return args.creating(env, "TABLESPACE", clause("OWNER", args.Owner, identifier)+
			clause("LOCATION", string(args.Directory), literal)+clause("WITH", strings.Join(options, ", "), inParentheses)), nil
	}
	if row.At("directory") != string(args.Directory) {
		return state.Change{}, fmt.Errorf("the tablespace %s is in %s, and cannot be moved", args.Name, row.At("directory"))
	}
	a.keep(row, "owner", args.Owner, "OWNER TO")
	return a.change(env), nil
}

type schemaArgs struct {
	DBName string `arg:"dbname,required" doc:"The database that it is in."`
	owned
}

func schemaPresent(ctx context.Context, env *function.Env, args schemaArgs) (state.Change, error) {
	args.Database = args.DBName
	row, err := args.row(ctx, env, "SELECT pg_get_userbyid(nspowner) AS owner FROM pg_namespace WHERE nspname = %s", args.Name)
	if row == nil {
		return args.creating(env, "SCHEMA", clause("AUTHORIZATION", args.Owner, identifier)), err
	}
	a := args.altering("SCHEMA")
	a.keep(row, "owner", args.Owner, "OWNER TO")
	return a.change(env), nil
}

type schemaAbsentArgs struct {
	DBName string `arg:"dbname,required" doc:"The database that it is in."`
	object
}

func schemaAbsent(ctx context.Context, env *function.Env, args schemaAbsentArgs) (state.Change, error) {
	if row, err := args.row(ctx, env, "SELECT 1 FROM pg_database WHERE datname = %s", args.DBName); row == nil {
		return state.None("There is no database %s", args.DBName), err
	}
	args.Database = args.DBName
	return args.drop(ctx, env, "SCHEMA", "pg_namespace", "nspname", "")
}

type extensionArgs struct {
	object
	Schema      string `arg:"schema" doc:"The schema that it is in."`
	Version     string `arg:"ext_version" doc:"Its version."`
	IfNotExists bool   `arg:"if_not_exists" doc:"Has no effect."`
}

func extensionPresent(ctx context.Context, env *function.Env, args extensionArgs) (state.Change, error) {
	row, err := args.row(ctx, env, `SELECT nspname AS schema, extversion
		FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = %s`, args.Name)
	if row == nil {
		return args.creating(env, "EXTENSION", clause("SCHEMA", args.Schema, identifier)+clause("VERSION", args.Version, literal)), err
	}
	a := args.altering("EXTENSION")
	a.keep(row, "schema", args.Schema, "SET SCHEMA")
	a.keep(row, "extversion", args.Version, "UPDATE TO")
	return a.change(env), nil
}

type extensionAbsentArgs struct {
	object
	Cascade  bool `arg:"cascade" doc:"Also drop what depends on it."`
	Restrict bool `arg:"restrict" doc:"Fail if something depends on it, which is the default."`
	IfExists bool `arg:"if_exists" doc:"Has no effect."`
}

func extensionAbsent(ctx context.Context, env *function.Env, args extensionAbsentArgs) (state.Change, error) {
	options := ""
	if args.Cascade && !args.Restrict {
		options = " CASCADE"
	}
	return args.drop(ctx, env, "EXTENSION", "pg_extension", "extname", options)
}

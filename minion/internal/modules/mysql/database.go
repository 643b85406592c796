package mysql

import (
	"context"
	"strings"

	"orch/internal/salt/function"
	"orch/minion/internal/state"
)

type databaseArgs struct {
	Name string `arg:"name,required" doc:"The database."`
	connection
}

func (a databaseArgs) find(ctx context.Context, env *function.Env) ([]map[string]string, error) {
	return a.rows(ctx, env, "SELECT default_character_set_name AS charset, default_collation_name AS collation "+
		"FROM information_schema.schemata WHERE schema_name = "+literal(a.Name))
}

type newDatabaseArgs struct {
	databaseArgs
	CharacterSet string `arg:"character_set" doc:"Its default character set."`
	Collate      string `arg:"collate" doc:"Its default collation."`
}

func databasePresent(ctx context.Context, env *function.Env, args newDatabaseArgs) (state.Change, error) {
	found, err := args.find(ctx, env)
	definition := "DATABASE " + identifier(args.Name)
	if args.CharacterSet != "" {
		definition += " CHARACTER SET " + literal(args.CharacterSet)
	}
	if args.Collate != "" {
		definition += " COLLATE " + literal(args.Collate)
	}
	if len(found) == 0 {
		return args.running(env, "create the database "+args.Name, args.Name, "Present", "CREATE "+definition), err
	}
	// Newer servers say utf8mb3 for utf8.
	plain := func(name string) string { return strings.Replace(strings.ToLower(name), "utf8mb3", "utf8", 1) }
	differs := func(wanted, column string) bool { return wanted != "" && plain(wanted) != plain(found[0][column]) }
	if differs(args.CharacterSet, "charset") || differs(args.Collate, "collation") {
		return args.running(env, "alter the database "+args.Name, args.Name, "Updated", "ALTER "+definition), nil
	}
	return state.None("The database %s is as it should be", args.Name), nil
}

func databaseAbsent(ctx context.Context, env *function.Env, args databaseArgs) (state.Change, error) {
	if found, err := args.find(ctx, env); len(found) == 0 {
		return state.None("There is no database %s", args.Name), err
	}
	return args.running(env, "drop the database "+args.Name, args.Name, "Absent", "DROP DATABASE "+identifier(args.Name)), nil
}

package mysql_test

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/modules/mysql"
	"orch/minion/internal/state/statetest"
)

// The lab has only one version of MariaDB, so a script gives the answers of other servers.
func TestGrantsAreFoundHoweverAServerSpellsThem(t *testing.T) {
	for _, c := range []struct {
		version, mayInsert, shown, wanted string
		isHeld                            bool
	}{
		{"10.3.39-MariaDB", "N", "REPLICATION CLIENT", "replication client", true},
		{"10.11.6-MariaDB", "N", "BINLOG MONITOR", "replication client", true},
		{"8.0.36", "Y", "SELECT, INSERT", "all privileges", true},
		{"8.0.36", "N", "SELECT", "all privileges", false},
	} {
		b := statetest.New(t, mysql.States())
		b.Env.Functions = function.Table{"config.option": {Call: func(context.Context, *function.Env, []any, *value.Dict) (any, error) { return "", nil }}}
		require.NoError(t, os.Chmod(b.Write("mariadb", `#!/bin/sh
			read -r mode; read -r query
			case $query in
			SHOW*) printf 'Grants\nGRANT `+c.shown+` ON *.* TO a\n' ;;
			*) printf 'version\tfound\tSelect_priv\tInsert_priv\tGrant_priv\n`+c.version+`\t1\tY\t`+c.mayInsert+`\tN\n' ;;
			esac`), 0o755))
		t.Setenv("PATH", b.Path("")+":"+os.Getenv("PATH"))
		change, err := b.Look("mysql_grants.present", "name", "a", "user", "a", "database", "*.*", "grant", c.wanted)
		require.NoError(t, err)
		assert.Equal(t, c.isHeld, change.Apply == nil, c)
	}
}

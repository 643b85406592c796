package sls_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/salt/environment"
	"orch/internal/salt/sls"
)

func TestATopFileGivesOneSection(t *testing.T) {
	for _, c := range []struct{ top, env, want string }{
		{"base: {'*': [a]}", "dev", "[a]"},
		{"{{ saltenv }}: {'*': [b]}", "dev", "[b]"},
		{"base: {'*': [a]}\ndev: {'*': [b]}", "dev", "[b]"},
		{"base: {'*': [a]}\ndev: {'*': [b]}", "", "[a]"},
		{"base: {'*': [a]}\ndev: {nobody*: [b]}", "dev", "[]"},
		{"base: {'*': [a]}\ndev: {'?*': [b]}", "base", "[a]"},
		{"base: {'*': [a]}\ndev: {'?*': [b]}", "", `top.sls:2: this target is in the environment "dev", and the job is in base alone`},
	} {
		env := newEnv("-- a.sls --\n-- b.sls --\n-- top.sls --\n" + c.top)
		env.Environment = environment.Choice{States: c.env}.For("")
		names, err := sls.Top(t.Context(), env)
		got := fmt.Sprint(names)
		if err != nil {
			got = err.Error()
		}
		assert.Contains(t, got, c.want, "%+v", c)
	}
}

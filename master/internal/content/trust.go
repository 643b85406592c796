package content

import (
	"cmp"
	"fmt"
	"slices"

	"orch/internal/salt/environment"
	"orch/internal/salt/glob"
)

// mayHaveSecrets refuses an environment that the settings do not list. Whoever can push a branch could otherwise
// copy production's ciphertext into it, or point its top file at production's secrets.
func (l *Library) mayHaveSecrets(name string) error {
	listed := l.config.SecretEnvs
	if listed == nil {
		listed = []string{environment.Base}
	}
	name = cmp.Or(name, environment.Base)
	if !slices.ContainsFunc(listed, func(pattern string) bool { return glob.Match(pattern, name) }) {
		return fmt.Errorf("the environment %s gets no secrets, since the master's secret-envs does not list it", name)
	}
	return nil
}

// mayRunCode refuses a snapshot whose Python the master must not run. That could read every key.
func (l *Library) mayRunCode(s *Snapshot) error {
	return cmp.Or(l.mayHaveSecrets(s.Environment.GetStates()), l.mayHaveSecrets(s.Environment.GetPillar()))
}

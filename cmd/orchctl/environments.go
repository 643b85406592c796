package main

import (
	"github.com/spf13/cobra"

	"orch/internal/salt/environment"
	"orch/internal/view/display"
	"orch/proto"
)

const staleUsage = "if a git remote does not answer, use the commit that the master fetched last"

// environmentName is a flag that cannot be empty, since an unset shell variable must not turn into production.
type environmentName struct{ name *string }

func (e environmentName) String() string { return *e.name }
func (environmentName) Type() string     { return "string" }

func (e environmentName) Set(name string) error {
	*e.name = name
	return environment.Check(name)
}

func addEnvironmentFlags(command *cobra.Command, states, pillar *string) {
	command.Flags().Var(environmentName{states}, "env", "the `environment`: a branch or a named folder (default: the nodes' usual one)")
	command.Flags().Var(environmentName{pillar}, "pillar-env", "the `environment` of the pillar (default: the same)")
}

// noteTrees says which commits a job has. Unless whole, it is brief.
func (c *ctl) noteTrees(job *proto.Job, whole bool) {
	if !c.forPeople() {
		return
	}
	for _, trees := range job.Trees {
		for _, line := range display.Trees(trees, whole) {
			c.say("%s", line)
		}
	}
}

// Package environment holds the rules for the names of environments, which Salt calls saltenv and pillarenv.
package environment

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"orch/internal/salt/value"
	"orch/proto"
)

// Base is the environment of a node that was given none.
const Base = "base"

// The arguments by which a call names its environment.
const (
	StatesArgument = "saltenv"
	PillarArgument = "pillarenv"
)

const longestName = 200

// Check refuses a name that would not be plain text as a key of a top file.
func Check(name string) error {
	valid := name != "" && len(name) <= longestName
	for i, r := range name {
		inWord := unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_'
		valid = valid && (inWord || i > 0 && strings.ContainsRune("-./+", r))
	}
	if !valid {
		return fmt.Errorf("%.60q cannot be an environment; a name starts with a letter or a digit, and may also hold _ - . / and +", name)
	}
	return nil
}

// Choice is the environments that a request names. Either may be empty.
type Choice struct{ States, Pillar string }

// InCall returns what a call's keywords name.
func InCall(keywords *value.Dict) (Choice, error) {
	var names [2]string
	for i, argument := range []string{StatesArgument, PillarArgument} {
		if given := keywords.At(argument); given != nil {
			names[i] = value.Str(given)
			if err := Check(names[i]); err != nil {
				return Choice{}, fmt.Errorf("%s: %w", argument, err)
			}
		}
	}
	return Choice{States: names[0], Pillar: names[1]}, nil
}

// Check refuses a name that cannot be one.
func (c Choice) Check() error {
	return cmp.Or(Check(cmp.Or(c.States, Base)), Check(cmp.Or(c.Pillar, Base)))
}

// For returns the environment of a node whose usual one is given, or is empty.
func (c Choice) For(usual string) *proto.Environment {
	states := cmp.Or(c.States, usual, Base)
	return &proto.Environment{States: states, Pillar: cmp.Or(c.Pillar, states), Chosen: c.States != "" || usual != ""}
}

// IsUsual reports whether it leaves a node in its usual environment.
func (c Choice) IsUsual(usual string) bool {
	chosen, own := c.For(usual), cmp.Or(usual, Base)
	return chosen.States == own && chosen.Pillar == own
}

// Of returns the name of the states' environment. job may be nil.
func Of(job *proto.Environment) string { return cmp.Or(job.GetStates(), Base) }

// Own refuses a saltenv or a pillarenv, as a tree has written it, that is not the job's.
// There, base stands for the job's own, so that a branch works as it will once it is merged.
func Own(job *proto.Environment, argument string, given any) error {
	if !value.Truthy(given) || given == Base {
		return nil
	}
	return Exactly(job, argument, value.Str(given))
}

// Exactly is Own for a name that someone has typed, where base means base.
func Exactly(job *proto.Environment, argument, given string) error {
	own := Of(job)
	if argument == PillarArgument {
		own = cmp.Or(job.GetPillar(), Base)
	}
	if given == "" || given == own {
		return nil
	}
	return fmt.Errorf("%s can only be %s here, not %.60q: a job has one environment, which is chosen when it starts", argument, own, given)
}

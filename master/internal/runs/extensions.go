package runs

import (
	"context"
	"slices"
	"time"

	"orch/internal/plan"
	"orch/master/internal/step"
	"orch/proto"
)

// An operator waits for an extension to select and to check, within the minute that a call may take.
const selectTimeout, checkTimeout = 50 * time.Second, 45 * time.Second

func vocabularyOf(extensions []step.Extension) *plan.Vocabulary {
	var planned []plan.Extension
	for _, extension := range extensions {
		planned = append(planned, extension.Extension)
	}
	return plan.NewVocabulary(planned...)
}

// lookingEnv returns the environment in which an extension looks at a run, and changes nothing.
func (d *Driver) lookingEnv(s *setting, started *proto.RunStarted, skipped []string) *step.Env {
	env := d.stepEnv(s, minions{cluster: started.Preview.Cluster})
	env.Run, env.Test, env.Skipped = started, true, skipped
	return env
}

// selector returns a world's Select.
func (d *Driver) selector(ctx context.Context, s *setting) func(string, *proto.RunStarted, []string) error {
	return func(due string, started *proto.RunStarted, spared []string) error {
		ctx, cancel := context.WithTimeout(ctx, selectTimeout)
		defer cancel()
		at := slices.IndexFunc(d.Extensions, func(extension step.Extension) bool { return extension.Due == due })
		return d.Extensions[at].Select(ctx, d.lookingEnv(s, started, nil), spared)
	}
}

func (d *Driver) checkStart(ctx context.Context, s *setting, started *proto.RunStarted) error {
	var skipped []string
	if started.Request.SkipUnreachable {
		skipped = started.Unreachable
	}
	steps, err := d.vocabulary.Load(started.Plan, "")
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, extension := range d.Extensions {
		if err == nil && extension.CheckStart != nil {
			err = extension.CheckStart(ctx, d.lookingEnv(s, started, skipped), steps)
		}
	}
	return s.mask(err)
}

// checkResume is given the nodes that the run was without already.
func (d *Driver) checkResume(ctx context.Context, s *setting, started *proto.RunStarted, resumed *proto.RunResumed, skipped []string) error {
	leaving := slices.Clone(resumed.Skip)
	if resumed.SkipUnreachable {
		leaving = append(leaving, resumed.Unreachable...)
	}
	leaving = slices.DeleteFunc(leaving, func(id string) bool { return slices.Contains(skipped, id) })
	steps, err := d.vocabulary.Load(resumed.Plan, "")
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, extension := range d.Extensions {
		if err == nil && extension.CheckResume != nil {
			err = extension.CheckResume(ctx, d.lookingEnv(s, started, slices.Concat(skipped, leaving)), steps, leaving)
		}
	}
	return s.mask(err)
}

// Package test holds states that only pretend, for trying out requisites and for refusing bad pillar.
package test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

type pretendArgs struct {
	Name    string      `arg:"name"`
	Comment any         `arg:"comment"`
	Others  *value.Dict `arg:"**kwargs" doc:"Ignored."`
}

// States returns test.*.
func States() []state.Func {
	fixed := func(name, doc string, succeeds, changes bool, comment string) state.Func {
		return state.New("test."+name, doc, func(_ context.Context, _ *function.Env, a pretendArgs) (state.Change, error) {
			if a.Comment != nil {
				return pretend(succeeds, changes, value.Str(a.Comment))
			}
			return pretend(succeeds, changes, comment)
		})
	}
	states := []state.Func{
		fixed("nop", "Do nothing. It gives requisites a place to meet.", true, false, "Success!"),
		fixed("succeed_without_changes", "Succeed.", true, false, "Success!"),
		fixed("succeed_with_changes", "Succeed, and report a change.", true, true, "Success!"),
		fixed("fail_without_changes", "Fail.", false, false, "Failure!"),
		fixed("fail_with_changes", "Fail, and report a change.", false, true, "Failure!"),
		state.New("test.configurable_test_state", "Report the result, changes, comment and warnings that are given.", configurable),
		state.New("test.show_notification", "Succeed, with a text as the comment.", func(_ context.Context, _ *function.Env, a struct {
			Name string `arg:"name"`
			Text any    `arg:"text,required"`
		}) (state.Change, error) {
			return state.None("%s", value.Str(a.Text)), nil
		}),
		state.New("test.check_pillar", "Fail unless keys of the pillar are there and have the right types.", checkPillar),
	}
	for i := range states {
		states[i].OnWatch = onWatch
	}
	return states
}

func pretend(succeeds, changes bool, comment string) (state.Change, error) {
	var verdict error
	if !succeeds {
		verdict = errors.New(comment)
	}
	if !changes {
		return state.Change{Summary: comment}, verdict
	}
	pretence := value.NewDict("testing", value.NewDict("old", "Unchanged", "new", "Something pretended to change"))
	return state.Change{Summary: "pretend to change: " + comment, Changes: pretence, Apply: func(_ context.Context, done *state.Outcome) error {
		if done.Changes = pretence; succeeds {
			done.Comment = comment
		}
		return verdict
	}}, nil
}

func configurable(_ context.Context, env *function.Env, a struct {
	Name        string   `arg:"name"`
	Changes     bool     `arg:"changes" default:"true"`
	Result      bool     `arg:"result" default:"true"`
	Comment     string   `arg:"comment"`
	Warnings    []string `arg:"warnings"`
	FailsInTest bool     `arg:"allow_test_mode_failure" doc:"Let a false result show under test too."`
}) (state.Change, error) {
	change, err := pretend(a.Result || env.Test && !a.FailsInTest, a.Changes, a.Comment)
	if change.Warnings = a.Warnings; env.Test && a.FailsInTest && !a.Result {
		err = errors.New(cmp.Or(a.Comment, "Failure!"))
	}
	return change, err
}

func onWatch(ctx context.Context, _ *function.Env, keywords *value.Dict) (state.Change, error) {
	if keywords.At("result") == false {
		return state.Change{}, errors.New("the watch fired, and the result is set to be false")
	}
	changed := value.NewList()
	for _, ref := range state.Requisites(ctx) {
		if ref.Changed && ref.Kind == "watch" {
			changed.Append(ref.Module + ": " + ref.ID)
		}
	}
	return state.Change{Summary: "Watch statement fired.", Changes: value.NewDict("Requisites with changes", changed)}, nil
}

func checkPillar(_ context.Context, env *function.Env, a struct {
	Name       string   `arg:"name"`
	Present    []string `arg:"present"`
	Boolean    []string `arg:"boolean"`
	Integer    []string `arg:"integer"`
	String     []string `arg:"string"`
	Listing    []string `arg:"listing"`
	Dictionary []string `arg:"dictionary"`
	Verbose    bool     `arg:"verbose" doc:"Name the keys that passed."`
}) (state.Change, error) {
	var faults []error
	var passed []string
	for _, check := range []struct {
		keys     []string
		typeName string
	}{{a.Present, ""}, {a.Boolean, "bool"}, {a.Integer, "int"}, {a.String, "str"}, {a.Listing, "list"}, {a.Dictionary, "dict"}} {
		for _, key := range check.keys {
			switch v, _ := value.Lookup(env.Pillar, key, ":"); {
			case v == nil:
				faults = append(faults, fmt.Errorf("the pillar has no %q", key))
			case check.typeName != "" && value.TypeName(v) != check.typeName:
				faults = append(faults, fmt.Errorf("the pillar's %q has the type %s, not %s", key, value.TypeName(v), check.typeName))
			default:
				passed = append(passed, key)
			}
		}
	}
	if len(faults)+len(passed) == 0 {
		return state.Change{}, errors.New("name at least one key, under present or under a type")
	}
	if a.Verbose {
		return state.None("These keys passed: %s", strings.Join(passed, ", ")), errors.Join(faults...)
	}
	return state.None("The pillar passed"), errors.Join(faults...)
}

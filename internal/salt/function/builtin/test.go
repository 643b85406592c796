package builtin

import (
	"context"
	"errors"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

type anyArgs struct {
	Args   []any       `arg:"*args"`
	Kwargs *value.Dict `arg:"**kwargs"`
}

// constant defines a function without arguments that always returns v.
func constant(name, doc string, v any) function.Func {
	return pure(name, doc, func(struct{}) (any, error) { return v, nil })
}

func testFunctions() []function.Func {
	return []function.Func{
		constant("test.ping", "Return true, to show that the minion answers.", true),
		constant("test.true", "Return true.", true),
		constant("test.false", "Return false.", false),
		reads("test.version", "Return the version of Salt whose language the minion speaks.", func(env *function.Env, _ struct{}) (any, error) {
			return env.Grains.At("saltversion"), nil
		}),
		pure("test.echo", "Return the argument.", func(a struct {
			Text any `arg:"text,required"`
		}) (any, error) {
			return a.Text, nil
		}),
		pure("test.arg", "Return the arguments as they were understood.", func(a anyArgs) (any, error) {
			return value.NewDict("args", value.NewList(a.Args...), "kwargs", a.Kwargs), nil
		}),
		pure("test.kwarg", "Return the keyword arguments.", func(a anyArgs) (any, error) { return a.Kwargs, nil }),
		pure("test.exception", "Fail with a message.", func(a struct {
			Message string `arg:"message" default:"Test Exception"`
		}) (any, error) {
			return nil, errors.New(a.Message)
		}),
		pure("test.raise_exception", "Fail with the name of an exception and a message, as templates do to refuse bad input.", raiseException),
		pure("test.retcode", "Return true, and fail unless code is 0.", func(a struct {
			Code int `arg:"code" default:"42"`
		}) (any, error) {
			if a.Code != 0 {
				return nil, &function.Failed{Value: true, Reason: "asked to fail"}
			}
			return true, nil
		}),
		function.Reads("test.sleep", "Wait, and then return true.", sleep),
	}
}

func raiseException(a struct {
	Name string   `arg:"name,required"`
	Args []string `arg:"*args"`
}) (any, error) {
	for _, text := range a.Args {
		a.Name += ": " + text
	}
	return nil, errors.New(a.Name)
}

func sleep(ctx context.Context, _ *function.Env, a struct {
	Length time.Duration `arg:"length,required" doc:"Seconds."`
}) (any, error) {
	select {
	case <-time.After(a.Length):
		return true, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

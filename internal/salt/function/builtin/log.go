package builtin

import (
	"github.com/rs/zerolog"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

func logFunctions() []function.Func {
	at := func(name string, level zerolog.Level) function.Func {
		return reads("log."+name, "Write a message to the log, at the level "+level.String()+".", func(env *function.Env, a struct {
			Message any `arg:"message,required"`
		}) (any, error) {
			if event := env.Log.WithLevel(level); event.Enabled() {
				event.Msg(env.Secrets.Mask(value.Str(a.Message)))
			}
			return true, nil
		})
	}
	return []function.Func{
		at("trace", zerolog.TraceLevel), at("debug", zerolog.DebugLevel), at("info", zerolog.InfoLevel), at("warning", zerolog.WarnLevel),
		at("error", zerolog.ErrorLevel), at("critical", zerolog.ErrorLevel), at("exception", zerolog.ErrorLevel),
	}
}

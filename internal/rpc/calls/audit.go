package calls

import (
	"fmt"
	"strings"
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/proto"
)

// Line is what the audit log says of a request. It names fields one by one, since others are secret.
type Line struct {
	Text string
	// WithoutArguments is set if Text holds arguments. The master's own log, which more people read, has it instead.
	WithoutArguments string
}

func noLine[Q any](Q) Line { return Line{} }

func targetLine[Q interface{ GetTarget() string }](request Q) Line {
	return Line{Text: request.GetTarget()}
}

// nameLine leaves out a whole token, which is a secret.
func nameLine(request *proto.Name) Line {
	if _, err := wire.ParseToken(request.Name); err == nil {
		return Line{}
	}
	return Line{Text: request.Name}
}

func tokenLine(request *proto.TokenCreateRequest) Line {
	return Line{Text: words("", "roles", value.ListOf(request.Roles), "cluster", request.Cluster, "env", request.Env, "id", request.Node, "uses", int(request.MaxUses))}
}

func assignmentLine(request *proto.Assignment) Line {
	return Line{Text: words(request.Id, "roles", value.ListOf(request.Roles), "cluster", request.Cluster, "env", request.GetEnv())}
}

func jobLine(request *proto.JobRequest) Line {
	if request.Reviewed != "" {
		return Line{Text: withTimer("review "+request.Reviewed, request.Call)}
	}
	function, arguments := request.Call.GetFunction(), display.Arguments(request.Call)
	line := Line{Text: withTimer(strings.TrimSpace(function+" "+arguments)+" on "+request.Target, request.Call)}
	// Misplaced quotes make the arguments a part of the function's name.
	name, rest, _ := strings.Cut(function, " ")
	if rest != "" || arguments != "" {
		line.WithoutArguments = name + " on " + request.Target
	}
	return line
}

func runLine(request *proto.RunRequest) Line {
	if request.Reviewed != "" {
		return Line{Text: "review " + request.Reviewed}
	}
	plan := words(request.Plan, "cluster", request.Cluster, "env", request.Env, "pillar-env", request.PillarEnv, "stale", request.Stale, "limit", request.Limit, "test", request.Test)
	line := Line{Text: words(plan, "pillar", value.NewList(wire.DecodeDict(request.Pillar).Keys()...),
		"skip-unreachable", request.SkipUnreachable, "confirm", request.Confirmed, "trust-ledger", request.TrustLedger)}
	if value.Truthy(wire.Decode(request.Pillar)) {
		line.WithoutArguments = plan
	}
	return line
}

func orderLine(order *proto.RunOrder) Line {
	return Line{Text: words(order.Run, "skip", value.ListOf(order.Skip), "skip-unreachable", order.SkipUnreachable, "gate", order.Gate, "confirm", order.Confirmed)}
}

func grantLine(operator *proto.Operator) Line {
	return Line{Text: operator.Name + ": " + display.Grant(operator)}
}

func lifetimeLine(request *proto.HTTPTokenRequest) Line {
	lifetime := time.Duration(request.TtlMs) * time.Millisecond
	return Line{Text: "ttl=" + lifetime.Round(time.Second).String()}
}

// words returns a subject, followed by those of the settings that are not empty.
func words(subject string, settings ...any) string {
	for name, v := range value.NewDict(settings...).All() {
		if value.Truthy(v) {
			subject += fmt.Sprintf(" %s=%s", name, value.Str(v))
		}
	}
	return strings.TrimSpace(subject)
}

// Package http asks web servers, and waits for them.
package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/pyregex"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

const defaultWait = 300 * time.Second

// States returns the http states.
func States() []state.Func {
	unsupported := []string{"data_file", "data_render", "header_file", "header_render", "cookies", "text_out", "headers_out", "decode_out", "auth", "test_url"}
	return []state.Func{
		state.New("http.query", "Send a query, and fail unless the response is as expected.", query).Without(unsupported...),
		state.New("http.wait_for_successful_query", "Repeat a query until the response is as expected.",
			func(ctx context.Context, env *function.Env, args queryArgs) (state.Change, error) {
				if args.WaitFor == nil {
					args.WaitFor = new(defaultWait)
				}
				return query(ctx, env, args)
			}).Without(unsupported...),
	}
}

// Functions returns the http execution functions.
func Functions() []function.Func {
	return []function.Func{function.HeedsTest("http.query", "Send a query, and return the body and what else is asked for.", call)}
}

type queryArgs struct {
	request
	Match      *string        `arg:"match" doc:"Text that the body must hold."`
	MatchType  string         `arg:"match_type" default:"string" doc:"With pcre, match is a regular expression."`
	Status     []string       `arg:"status" doc:"The status that the response must have, or a list of them."`
	StatusType string         `arg:"status_type" default:"string" doc:"With pcre, status is a regular expression."`
	WaitFor    *time.Duration `arg:"wait_for" doc:"Seconds to keep trying; by default none for http.query, and 300 otherwise."`
	Interval   time.Duration  `arg:"request_interval" default:"1" doc:"Seconds between tries."`
	RaiseError bool           `arg:"raise_error" doc:"Accepted and ignored: match and status decide."`
}

func query(ctx context.Context, _ *function.Env, args queryArgs) (state.Change, error) {
	if args.Match == nil && len(args.Status) == 0 {
		return state.Change{}, errors.New("give match or status, to say what a good response is")
	}
	built, err := args.build(ctx)
	if err != nil {
		return state.Change{}, err
	}
	check, err := args.checker()
	address := built.URL.Redacted()
	return state.Change{Summary: "query " + address, Apply: func(ctx context.Context, done *state.Outcome) error {
		if err := args.repeat(ctx, check); err != nil {
			return fmt.Errorf("%s: %w", address, err)
		}
		done.Comment = address + " answered as expected"
		return nil
	}}, err
}

func (a queryArgs) repeat(ctx context.Context, check func(response) error) error {
	patient := a.WaitFor != nil && *a.WaitFor > 0
	if patient {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, *a.WaitFor, fmt.Errorf("gave up after %s", *a.WaitFor))
		defer cancel()
	}
	var last error
	for {
		answer, err := a.send(ctx)
		if err == nil {
			err = check(answer)
		}
		if err == nil || !patient {
			return err
		}
		if last == nil || ctx.Err() == nil { // A try that the deadline cut short says less than the one before.
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		case <-time.After(a.Interval):
		}
	}
}

// checker returns what says why a response is not the expected one.
func (a queryArgs) checker() (func(response) error, error) {
	for _, kind := range []string{a.MatchType, a.StatusType} {
		if !slices.Contains([]string{"string", "pcre", "list"}, kind) {
			return nil, fmt.Errorf("match_type and status_type are string or pcre, not %q", kind)
		}
	}
	var match string
	if a.Match != nil {
		if match = *a.Match; a.MatchType != "pcre" {
			match = pyregex.Escape(match)
		}
	}
	status := strings.Join(a.Status, "|")
	if a.StatusType != "pcre" && status != "" {
		status = "^(?:" + status + ")$"
	}
	inBody, bodyErr := pyregex.Compile(match, 0)
	inStatus, statusErr := pyregex.Compile(status, 0)
	return func(r response) error {
		if found, err := inStatus.Search(strconv.Itoa(r.status)); found == nil {
			return errors.Join(err, fmt.Errorf("the status is %d, not %s", r.status, strings.Join(a.Status, " or ")))
		}
		if found, err := inBody.Search(r.body); found == nil {
			return errors.Join(err, fmt.Errorf("the body does not match %q", *a.Match))
		}
		return nil
	}, errors.Join(bodyErr, statusErr)
}

type callArgs struct {
	request
	Status     bool   `arg:"status" doc:"Return the status too."`
	Text       bool   `arg:"text" doc:"Return the body as text too."`
	GetHeaders bool   `arg:"headers" doc:"Return the headers too."`
	Decode     bool   `arg:"decode" doc:"Return the body read as JSON too, as dict."`
	DecodeType string `arg:"decode_type" default:"json" doc:"json or auto, which is the same."`
}

func call(ctx context.Context, env *function.Env, args callArgs) (any, error) {
	if method := strings.ToUpper(args.Method); env.Test && !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, method) {
		return nil, function.Decline(ctx, "send a "+method+" with http.query")
	}
	if args.DecodeType != "json" && args.DecodeType != "auto" {
		return nil, fmt.Errorf("the decode_type %q is not supported; use json", args.DecodeType)
	}
	answer, err := args.send(ctx)
	if err != nil {
		return nil, &function.Failed{Value: value.NewDict("error", err.Error()), Reason: err.Error()}
	}
	result := value.NewDict("body", answer.body)
	if answer.status >= http.StatusBadRequest {
		reason := fmt.Sprintf("HTTP %d: %s", answer.status, http.StatusText(answer.status))
		result.Update(value.NewDict("status", answer.status, "error", reason))
		return nil, &function.Failed{Value: result, Reason: reason}
	}
	if args.Status {
		result.Set("status", answer.status)
	}
	if args.Text {
		result.Set("text", answer.body)
	}
	if args.GetHeaders {
		headers := map[string]string{}
		for name, values := range answer.headers {
			headers[name] = strings.Join(values, ",")
		}
		result.Set("headers", value.FromMap(headers))
	}
	if args.Decode {
		decoded, err := value.ParseJSON([]byte(answer.body))
		if err != nil {
			return nil, fmt.Errorf("the body is not JSON: %w", err)
		}
		result.Set("dict", decoded)
	}
	return result, nil
}

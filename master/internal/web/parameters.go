package web

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/salt/function/args"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

const largestBody = 1 << 20

func (r *request) body() ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, largestBody))
	switch {
	case is[*http.MaxBytesError](err):
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is over %d MiB, which is the limit", largestBody>>20)
	case err != nil:
		return nil, fmt.Errorf("the body did not arrive whole: %w", err)
	case !utf8.Valid(body):
		return nil, errors.New("the body is not UTF-8")
	}
	// Left in place, the deadline would end a request that waits for a job.
	return bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))), r.control.SetReadDeadline(time.Time{})
}

// parameters returns the query of a GET, or the body of a POST.
func (r *request) parameters() (*value.Dict, error) {
	if r.Method == http.MethodGet {
		return parseForm(r.URL.RawQuery)
	} else if r.URL.RawQuery != "" {
		// To pass over ?test=true would change the nodes.
		return nil, errors.New("a POST takes its parameters as a JSON body, and none in the query")
	}
	body, err := r.body()
	if err != nil || len(body) == 0 {
		return value.NewDict(), err
	}
	parsed, err := parseJSON(body)
	if dict, isDict := parsed.(*value.Dict); isDict || err != nil {
		return dict, err
	}
	return nil, errors.New("the body must be a JSON object")
}

func parseJSON(body []byte) (any, error) {
	parsed, err := value.ParseJSON(body)
	if err != nil {
		return nil, fmt.Errorf("the body is not JSON: %w", err)
	}
	return parsed, nil
}

// parseForm makes a list of a name that is given more than once.
func parseForm(encoded string) (*value.Dict, error) {
	form, err := url.ParseQuery(encoded)
	if err != nil {
		return nil, fmt.Errorf("the parameters are malformed: %w", err)
	}
	given := map[string]any{}
	for name, values := range form {
		if given[name] = values[0]; len(values) > 1 {
			given[name] = value.ListOf(values)
		}
	}
	return value.FromMap(given), nil
}

// bind refuses a name that A does not have, since a misspelt limit would otherwise mean every node.
func bind[A any](positional []any, given *value.Dict) (bound A, _ error) {
	params := args.Params[A]()
	if unknown := args.Unknown(params, given); len(unknown) > 0 {
		name, names := fmt.Sprintf("%.60s", unknown[0]), args.Names(params)
		return bound, fmt.Errorf("there is no parameter %q%s", name, cmp.Or(suggest.Hint(name, names), "; it takes "+cmp.Or(strings.Join(names, ", "), "none")))
	}
	return args.Bind[A](params, positional, given)
}

// count is a parameter that says how many.
type count uint32

// UnmarshalArg implements args.Unmarshaler.
func (c *count) UnmarshalArg(v any) error {
	parsed, err := strconv.ParseUint(value.Str(v), 10, 31)
	if *c = count(parsed); err != nil || parsed == 0 {
		return fmt.Errorf("want a whole number above zero, not %.60s", value.Repr(v))
	}
	return nil
}

// expression is a target that may be left out, but not be empty: an unset shell variable must not mean every node.
type expression string

// UnmarshalArg implements args.Unmarshaler.
func (e *expression) UnmarshalArg(v any) error {
	text, _ := v.(string)
	if *e = expression(text); strings.TrimSpace(text) == "" {
		return fmt.Errorf("want a target, not %.60s; '*' is every node", value.Repr(v))
	}
	return nil
}

// idempotencyKey ties the client's key to its operator and its question, so that it can only ever repeat that.
func (r *request) idempotencyKey(question protobuf.Message) string {
	key := r.Header.Get("Idempotency-Key")
	if key == "" {
		return ""
	}
	encoded, _ := protobuf.Marshal(question) // the call that follows reports it
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %d %q %q", r.bearer.PublicKey, r.URL.Path, r.position, key, encoded)))
}

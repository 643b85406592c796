package docker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
)

// object is one of the API.
type object = map[string]any

// list is an argument that is written as a list, or with commas between. A mapping in it stands for each KEY:VALUE.
type list []string

func (l *list) UnmarshalArg(v any) error {
	items, isList := value.Items(commaSeparated(v))
	if !isList {
		items = []any{v}
	}
	for _, item := range items {
		dict, isDict := item.(*value.Dict)
		if !isDict && item != "" {
			*l = append(*l, value.Str(item))
		}
		for key, v := range dict.All() {
			if _, nested := v.(*value.Dict); nested {
				return fmt.Errorf("write %s as text, as on docker's command line", value.Str(key))
			}
			*l = append(*l, value.Str(key)+":"+value.Str(v))
		}
	}
	return nil
}

// published is a [list] of ports. A mapping in it goes from the container's port to the host's, as in Docker's API.
type published list

func (p *published) UnmarshalArg(v any) error {
	written, mapped := args.Split(commaSeparated(v))
	for inner, outer := range mapped.All() {
		if outer != nil {
			inner = value.Str(outer) + ":" + value.Str(inner)
		}
		written = append(written, inner)
	}
	return (*list)(p).UnmarshalArg(value.NewList(written...))
}

// pairs is [process.Pairs], which here may also be written with commas between.
type pairs struct{ process.Pairs }

func (p *pairs) UnmarshalArg(v any) error { return p.Pairs.UnmarshalArg(commaSeparated(v)) }

// commaSeparated returns a text as the list that it stands for, and anything else as it is.
func commaSeparated(v any) any {
	text, isText := v.(string)
	if !isText {
		return v
	}
	items := value.NewList()
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items.Append(item)
		}
	}
	return items
}

// labels is a mapping, or a list of mappings, KEY=VALUE and bare keys.
type labels map[string]string

func (l *labels) UnmarshalArg(v any) error {
	*l = labels{}
	positional, keywords := args.Split(commaSeparated(v))
	for _, item := range positional {
		key, text, _ := strings.Cut(value.Str(item), "=")
		(*l)[key] = text
	}
	for key, v := range keywords.All() {
		(*l)[value.Str(key)] = value.Str(v)
	}
	return nil
}

// words is a command: a list, or text that is split as a shell would.
type words []string

func (w *words) UnmarshalArg(v any) (err error) {
	items, isList := value.Items(v)
	if !isList {
		*w, err = shellquote.Split(value.Str(v))
	}
	for _, item := range items {
		*w = append(*w, value.Str(item))
	}
	return err
}

// size is a number of bytes, which may be written as 512m.
type size int

func (s *size) UnmarshalArg(v any) error {
	text := strings.TrimSuffix(strings.ToLower(value.Str(v)), "b")
	digits := strings.TrimRight(text, "kmg")
	number, err := strconv.ParseFloat(digits, 64)
	unit, known := map[string]float64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}[text[len(digits):]]
	if err != nil || !known {
		return fmt.Errorf("want a size such as 512m, not %.40s", value.Repr(v))
	}
	*s = size(number * unit)
	return nil
}

// ports returns each port of a text such as 53/udp or 8000-8010, with its protocol.
func ports(text string) (numbers []string, protocol string, _ error) {
	span, protocol, _ := strings.Cut(text, "/")
	from, to, _ := strings.Cut(span, "-")
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 16)
	if errors.Join(firstErr, lastErr) != nil || last < first {
		return nil, "", fmt.Errorf("%q is not a port or a range of ports; quote HOST:CONTAINER, which YAML may take for a number", text)
	}
	for number := first; number <= last; number++ {
		numbers = append(numbers, strconv.FormatUint(number, 10))
	}
	return numbers, "/" + cmp.Or(protocol, "tcp"), nil
}

// portBindings reads each [[ADDRESS:]HOST:]CONTAINER.
func portBindings(texts []string) (map[string][]object, error) {
	bindings := map[string][]object{}
	for _, text := range texts {
		rest, inner := cutLast(text)
		address, outer := cutLast(rest)
		numbers, protocol, err := ports(inner)
		if err != nil {
			return nil, err
		}
		published := make([]string, len(numbers))
		if outer != "" {
			if published, _, err = ports(outer); err != nil {
				return nil, err
			}
		}
		if len(published) != len(numbers) {
			return nil, fmt.Errorf("the ranges of %q differ in length", text)
		}
		for i, number := range numbers {
			bindings[number+protocol] = append(bindings[number+protocol], object{"HostIp": strings.Trim(address, "[]"), "HostPort": published[i]})
		}
	}
	return bindings, nil
}

func cutLast(text string) (before, last string) {
	at := strings.LastIndexByte(text, ':')
	return text[:max(at, 0)], text[at+1:]
}

// devices reads each HOST[:CONTAINER[:PERMISSIONS]].
func devices(texts []string) (described []object) {
	for _, text := range texts {
		parts := append(strings.Split(text, ":"), "", "")
		described = append(described, object{
			"PathOnHost": parts[0], "PathInContainer": cmp.Or(parts[1], parts[0]), "CgroupPermissions": cmp.Or(parts[2], "rwm"),
		})
	}
	return described
}

// ulimits reads each NAME=SOFT[:HARD].
func ulimits(texts []string) (described []object, _ error) {
	for _, text := range texts {
		name, limits, _ := strings.Cut(text, "=")
		low, high, _ := strings.Cut(limits, ":")
		soft, softErr := strconv.Atoi(low)
		hard, hardErr := strconv.Atoi(cmp.Or(high, low))
		if errors.Join(softErr, hardErr) != nil {
			return nil, fmt.Errorf("%q is not a limit such as nofile=1024:4096", text)
		}
		described = append(described, object{"Name": name, "Soft": soft, "Hard": hard})
	}
	return described, nil
}

func restartPolicy(text string) (object, error) {
	name, count, _ := strings.Cut(text, ":")
	if name == "" || name == "False" { // As YAML reads no.
		name = "no"
	}
	retries, err := strconv.Atoi(cmp.Or(count, "0"))
	if err != nil {
		return nil, fmt.Errorf("%q is not a restart_policy such as always or on-failure:5", text)
	}
	return object{"Name": name, "MaximumRetryCount": retries}, nil
}

// endpoints holds a container's settings for each of its networks.
type endpoints map[string]endpoint

type endpoint struct {
	Aliases    []string
	IPAMConfig struct {
		IPv4Address, IPv6Address string `json:",omitempty"`
	}
}

type endpointArgs struct {
	Aliases list   `arg:"aliases"`
	IPv4    string `arg:"ipv4_address"`
	IPv6    string `arg:"ipv6_address"`
}

func (e *endpoints) UnmarshalArg(v any) error {
	*e = endpoints{}
	names, detailed := args.Split(v)
	for _, name := range names {
		detailed.Set(name, nil)
	}
	params := args.Params[endpointArgs]()
	for name, written := range detailed.All() {
		stray, keywords := args.Split(written)
		if len(stray)+len(args.Unknown(params, keywords)) > 0 {
			return fmt.Errorf("a network takes aliases, ipv4_address and ipv6_address, and not all of %s", value.Repr(written))
		}
		given, err := args.Bind[endpointArgs](params, nil, keywords)
		if err := errors.Join(err, checkName(value.Str(name))); err != nil {
			return err
		}
		point := endpoint{Aliases: given.Aliases}
		point.IPAMConfig.IPv4Address, point.IPAMConfig.IPv6Address = given.IPv4, given.IPv6
		(*e)[value.Str(name)] = point
	}
	return nil
}

// untranslated names the arguments that are written as Docker's Python library takes them. Ports mean the same either way.
type untranslated list

func (u *untranslated) UnmarshalArg(v any) error {
	if !value.Truthy(v) || v == "None" { // As a template prints none.
		return nil
	}
	err := (*list)(u).UnmarshalArg(v)
	if err == nil && !slices.Equal(*u, []string{"ports"}) {
		err = errors.New("only ports can be left untranslated; write the others as on docker's command line")
	}
	return err
}

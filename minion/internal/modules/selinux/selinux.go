// Package selinux sets SELinux's booleans and the types of ports, with the node's own semanage.
package selinux

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the selinux states.
func States() []state.Func {
	return state.Tentative(
		state.New("selinux.boolean", "Turn a boolean of the policy on or off.", boolean),
		state.New("selinux.port_policy_present", "Give a port a type, also if it has another.", portPresent),
	)
}

// list returns the words of each line that semanage has for a kind of object.
func list(ctx context.Context, kind string) ([][]string, error) {
	out, err := process.Output(ctx, "semanage", kind, "--list", "--noheading")
	var rows [][]string
	for line := range strings.Lines(out) {
		if words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" ,()\n", r) }); len(words) >= 3 {
			rows = append(rows, words)
		}
	}
	return rows, err
}

type setting string

func (s *setting) UnmarshalArg(v any) error {
	switch text := strings.ToLower(value.Str(v)); text {
	case "1", "on", "yes", "true":
		*s = "on"
	case "0", "off", "no", "false":
		*s = "off"
	default:
		return fmt.Errorf("a boolean is on or off, not %.40q", text)
	}
	return nil
}

type booleanArgs struct {
	Name    string  `arg:"name,required" doc:"The boolean."`
	Value   setting `arg:"value,required" doc:"on or off."`
	Persist bool    `arg:"persist" doc:"Keep it so after a boot."`
}

func boolean(ctx context.Context, _ *function.Env, args booleanArgs) (state.Change, error) {
	rows, err := list(ctx, "boolean")
	if err != nil {
		return state.Change{}, err
	}
	at := slices.IndexFunc(rows, func(row []string) bool { return row[0] == args.Name })
	if at < 0 {
		return state.Change{}, process.MissingError(fmt.Sprintf("the policy has no boolean %q; getsebool -a lists those that it has", args.Name))
	}
	now, atBoot, wanted := rows[at][1], rows[at][2], string(args.Value)
	changes := value.NewDict()
	if now != wanted {
		changes.Set("State", value.NewDict("old", now, "new", wanted))
	}
	if args.Persist && atBoot != wanted {
		changes.Set("Default", value.NewDict("old", atBoot, "new", wanted))
	}
	if changes.Len() == 0 {
		return state.None("The boolean %s is already %s", args.Name, wanted), nil
	}
	argv := slices.Concat([]string{"setsebool"}, process.Flags("-P", args.Persist), []string{args.Name, wanted})
	return state.Change{Summary: "turn " + args.Name + " " + wanted, Changes: changes, Apply: state.Running(argv...)}, nil
}

type portArgs struct {
	Name     string `arg:"name,required" doc:"The protocol and the port or range, as in tcp/2222 or udp/100-200."`
	Type     string `arg:"sel_type,required" doc:"The type, such as ssh_port_t."`
	Protocol string `arg:"protocol" doc:"tcp or udp, if name does not say."`
	Port     string `arg:"port" doc:"The port or range, if name does not say."`
	Range    string `arg:"sel_range" doc:"The MLS range to give it with the type."`
}

func (a portArgs) address() (protocol, port string, err error) {
	protocol, port, named := strings.Cut(a.Name, "/")
	if !named || protocol != "tcp" && protocol != "udp" {
		protocol, port = a.Protocol, a.Port
	}
	isBad := func(text string) bool {
		_, err := strconv.ParseUint(text, 10, 16)
		return err != nil
	}
	if protocol != "tcp" && protocol != "udp" || slices.ContainsFunc(strings.SplitN(port, "-", 2), isBad) {
		return "", "", fmt.Errorf("%q names no port; write it as tcp/2222 or udp/100-200, or give protocol and port", a.Name)
	}
	return protocol, port, nil
}

func portPresent(ctx context.Context, _ *function.Env, args portArgs) (state.Change, error) {
	protocol, port, err := args.address()
	if err != nil {
		return state.Change{}, err
	}
	rows, err := list(ctx, "port")
	if err != nil {
		return state.Change{}, err
	}
	described := func(portType string) *value.Dict {
		return value.NewDict("sel_type", portType, "protocol", protocol, "port", port)
	}
	verb, changes := "--add", value.NewDict("old", nil, "new", described(args.Type))
	for _, row := range rows {
		if row[1] != protocol || !slices.Contains(row[2:], port) {
			continue
		}
		if row[0] == args.Type {
			return state.None("%s/%s is already of the type %s", protocol, port, args.Type), nil
		}
		verb = "--modify"
		changes.Set("old", described(row[0]))
	}
	argv := slices.Concat([]string{"semanage", "port", verb, "--type=" + args.Type, "--proto=" + protocol}, process.Flags("--range", args.Range), []string{port})
	return state.Change{Summary: fmt.Sprintf("give %s/%s the type %s", protocol, port, args.Type), Changes: changes, Apply: state.Running(argv...)}, nil
}

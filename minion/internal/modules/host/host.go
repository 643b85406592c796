// Package host manages /etc/hosts.
package host

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

const hostsFile = "/etc/hosts"

// States returns the host states.
func States() []state.Func {
	return []state.Func{
		state.New("host.present", "Give a name to addresses in /etc/hosts.", editing(present)),
		state.New("host.absent", "Take a name from addresses in /etc/hosts.", editing(absent)),
		state.New("host.only", "Give an address exactly these names in /etc/hosts.", editing(only)),
	}
}

// Functions returns the hosts functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("hosts.list_hosts", "Return the names of each address in /etc/hosts.", listHosts),
		function.Reads("hosts.get_ip", `Return the first address that has a name in /etc/hosts, or "".`, getIP),
	}
}

// entry is one line. A comment or a blank line has no address.
type entry struct {
	text    string // as it is in the file, or "" once the rest has changed
	address netip.Addr
	names   []string
	comment string
	// lead is the address as it was written, with the blanks around it, and tail the comment with those before it.
	lead, tail string
}

type table []entry

func parse(text []string) table {
	entries := make(table, len(text))
	for i, line := range text {
		entries[i].text = line
		data, comment, _ := strings.Cut(line, "#")
		if fields := strings.Fields(data); len(fields) > 0 {
			address, _ := netip.ParseAddr(fields[0]) // A line that makes no sense is left alone.
			names := strings.TrimLeft(strings.TrimSpace(data)[len(fields[0]):], " \t")
			end := len(strings.TrimRightFunc(data, unicode.IsSpace))
			entries[i] = entry{line, address, fields[1:], strings.TrimSpace(comment), line[:end-len(names)], line[end:]}
			if names == "" {
				entries[i].lead += "\t"
			}
		}
	}
	return entries
}

func (t table) lines() (text []string) {
	for _, e := range t {
		switch {
		case e.text != "" || !e.address.IsValid():
			text = append(text, e.text)
		case len(e.names) > 0:
			text = append(text, cmp.Or(e.lead, e.address.String()+"\t")+strings.Join(e.names, " ")+e.tail)
		}
	}
	return text
}

// is disregards case, as the resolver does.
func is(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}

func (e *entry) has(name string) bool {
	return e.address.IsValid() && slices.ContainsFunc(e.names, is(name))
}

func (e *entry) drop(name string) {
	e.text, e.names = "", slices.DeleteFunc(e.names, is(name))
}

// editing makes a state of a function that edits the table and fills in the change.
func editing[A any](edit func(*table, A, *state.Change) error) func(context.Context, *function.Env, A) (state.Change, error) {
	return func(_ context.Context, _ *function.Env, args A) (state.Change, error) {
		text, err := lines.Read(hostsFile)
		if err != nil {
			return state.Change{}, err
		}
		entries, change := parse(text), state.Change{Summary: "change " + hostsFile, Changes: value.NewDict()}
		if err := edit(&entries, args, &change); err != nil || change.Changes.Len() == 0 {
			return state.Change{Summary: hostsFile + " is already as it should be", Warnings: change.Warnings}, err
		}
		change.Undo = []undo.Subject{undo.File(hostsFile)}
		change.Apply = func(context.Context, *state.Outcome) error { return lines.Write(hostsFile, entries.lines()) }
		return change, nil
	}
}

// check reads addresses, and refuses names that would not be one word of a line.
func check(texts []string, names ...string) (addresses []netip.Addr, err error) {
	for _, name := range names {
		if name == "" || strings.ContainsAny(name, "# \t\r\n") {
			return nil, fmt.Errorf("%q is not a host name", name)
		}
	}
	for _, text := range texts {
		address, err := netip.ParseAddr(text)
		if err != nil || strings.ContainsAny(text, "# \t\r\n") {
			return nil, fmt.Errorf("%q is not an IP address", text)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

type nameArgs struct {
	Name string `arg:"name|host,required" doc:"The host name."`
}

type absentArgs struct {
	nameArgs
	Addresses []string `arg:"ip,required" doc:"An address, or a list of them."`
}

type presentArgs struct {
	absentArgs
	Comment string `arg:"comment" doc:"A comment for the end of the line."`
	Clean   bool   `arg:"clean" doc:"Take the name from every other address."`
}

func present(t *table, args presentArgs, change *state.Change) error {
	addresses, err := check(args.Addresses, args.Name)
	note := func(kind string, address netip.Addr, text string) {
		if !change.Changes.Has(kind) {
			change.Changes.Set(kind, value.NewDict())
		}
		change.Changes.At(kind).(*value.Dict).Set(address.String(), value.NewList(text))
	}
	for i := range *t {
		if e := &(*t)[i]; !e.has(args.Name) || slices.Contains(addresses, e.address) {
			continue
		} else if args.Clean {
			e.drop(args.Name)
			note("removed", e.address, args.Name)
		} else {
			change.Warnings = append(change.Warnings, fmt.Sprintf("%s is also %s; add that to ip, or set clean", args.Name, e.address))
		}
	}
	for _, address := range addresses {
		at := slices.IndexFunc(*t, func(e entry) bool { return e.address == address && e.has(args.Name) })
		if at < 0 {
			if at = slices.IndexFunc(*t, func(e entry) bool { return e.address == address }); at < 0 {
				at, *t = len(*t), append(*t, entry{address: address})
			}
			(*t)[at].text, (*t)[at].names = "", append((*t)[at].names, args.Name)
			note("added", address, args.Name)
		}
		if e, comment := &(*t)[at], strings.Join(strings.Fields(args.Comment), " "); comment != "" && e.comment != comment {
			e.text, e.comment, e.tail = "", comment, " # "+comment
			note("comment_added", address, comment)
		}
	}
	return err
}

func absent(t *table, args absentArgs, change *state.Change) error {
	addresses, err := check(args.Addresses, args.Name)
	for i := range *t {
		if e := &(*t)[i]; e.has(args.Name) && slices.Contains(addresses, e.address) {
			e.drop(args.Name)
			change.Changes.Set("host", args.Name)
		}
	}
	return err
}

type onlyArgs struct {
	Address string   `arg:"name,required" doc:"The address."`
	Names   []string `arg:"hostnames,required" doc:"Its names, in order. With none, it is removed."`
}

func only(t *table, args onlyArgs, change *state.Change) error {
	wanted := strings.Fields(strings.Join(args.Names, " "))
	addresses, err := check([]string{args.Address}, wanted...)
	if err != nil {
		return err
	}
	var current []string
	rest := wanted
	for i := range *t {
		if e := &(*t)[i]; e.address == addresses[0] {
			current = append(current, e.names...)
			e.text, e.names, rest = "", rest, nil
		}
	}
	*t = append(*t, entry{address: addresses[0], names: rest})
	if !slices.Equal(current, wanted) {
		change.Changes.Set(args.Address, value.NewDict("old", strings.Join(current, " "), "new", strings.Join(wanted, " ")))
	}
	return nil
}

func listHosts(context.Context, *function.Env, struct{}) (any, error) {
	text, err := lines.Read(hostsFile)
	names, listed := map[netip.Addr][]string{}, value.NewDict()
	for _, e := range parse(text) {
		if e.address.IsValid() {
			names[e.address] = append(names[e.address], e.names...)
			listed.Set(e.address.String(), value.NewDict("aliases", value.ListOf(names[e.address])))
		}
	}
	return listed, err
}

func getIP(_ context.Context, _ *function.Env, args nameArgs) (any, error) {
	text, err := lines.Read(hostsFile)
	for _, e := range parse(text) {
		if e.has(args.Name) {
			return e.address.String(), nil
		}
	}
	return "", err
}

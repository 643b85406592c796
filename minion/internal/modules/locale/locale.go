// Package locale generates locales, and sets the node's own.
package locale

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// On Debian, every upgrade of the C library generates again the locales in generatedFile, and only those.
const (
	generatedFile = "/etc/locale.gen"
	supportedFile = "/usr/share/i18n/SUPPORTED"
)

// States returns the locale states.
func States() []state.Func {
	return []state.Func{
		state.New("locale.present", "Generate a locale.", present),
		state.New("locale.system", "Set the node's LANG.", system),
	}
}

// Functions returns the locale functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("locale.get_locale", "Return the node's LANG.", func(_ context.Context, env *function.Env, _ struct{}) (any, error) {
			settings, err := lines.Read(settingsFile(env))
			return language(settings), err
		}),
		function.Reads("locale.avail", "Tell whether a locale can be used.",
			func(ctx context.Context, _ *function.Env, args nameArgs) (any, error) {
				return available(ctx, args.Name)
			}),
	}
}

type nameArgs struct {
	Name string `arg:"name|locale,required" doc:"The locale, such as en_US.UTF-8."`
}

// parts are those of language.codeset@modifier, and of the character map that locale.gen puts after it.
type parts struct{ language, codeset, modifier, charmap string }

func split(name string) (p parts) {
	name, p.charmap, _ = strings.Cut(strings.TrimSpace(name), " ")
	name, p.modifier, _ = strings.Cut(name, "@")
	p.language, p.codeset, _ = strings.Cut(name, ".")
	return p
}

// same is true of en_US.UTF-8 and en_US.utf8.
func same(name string) func(string) bool {
	key := func(name string) parts {
		p := split(name)
		return parts{p.language, strings.ToLower(strings.ReplaceAll(p.codeset, "-", "")), p.modifier, ""}
	}
	return func(other string) bool { return key(name) == key(other) }
}

func available(ctx context.Context, name string) (bool, error) {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, "/\"'$`\\\r\n") {
		return false, fmt.Errorf("%q is not the name of a locale", name)
	}
	out, err := process.Output(ctx, "locale", "--all-locales")
	return slices.ContainsFunc(lines.Split(out), same(name)), err
}

func present(ctx context.Context, _ *function.Env, args nameArgs) (state.Change, error) {
	if found, err := available(ctx, args.Name); err != nil || found {
		return state.None("The locale %s is already there", args.Name), err
	}
	return state.Change{
		Summary: "generate the locale " + args.Name,
		Changes: value.NewDict("locale", args.Name),
		Apply:   func(ctx context.Context, _ *state.Outcome) error { return generate(ctx, args.Name) },
	}, nil
}

func generate(ctx context.Context, name string) error {
	supported, err := lines.Read(supportedFile)
	if err != nil {
		return err
	}
	line := name
	if at := slices.IndexFunc(supported, same(name)); at >= 0 {
		line = supported[at]
	}
	p := split(line)
	name, _, _ = strings.Cut(line, " ")
	charmap := cmp.Or(p.charmap, strings.Replace(strings.ToUpper(p.codeset), "UTF8", "UTF-8", 1), "UTF-8")
	if _, err := process.Output(ctx, "localedef", "-i", strings.TrimSuffix(p.language+"@"+p.modifier, "@"), "-f", charmap, name); err != nil {
		return fmt.Errorf("%w; check the name, and that locales (Debian) or glibc-locale-source is installed", err)
	}
	generated, err := lines.Read(generatedFile)
	if err != nil || generated == nil {
		return err
	}
	lists := func(line string) bool {
		line = strings.TrimPrefix(line, "#")
		return len(strings.Fields(line)) == 2 && same(name)(line) // A longer comment only speaks of it.
	}
	return lines.Write(generatedFile, lines.Put(generated, name+" "+charmap, lists))
}

func settingsFile(env *function.Env) string {
	const debian, systemd = "/etc/default/locale", "/etc/locale.conf"
	// Newer Debians link the one to the other.
	if _, err := os.Stat(debian); err == nil || env.Grains.At("os_family") == "Debian" {
		return debian
	}
	return systemd
}

func setsLanguage(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "LANG=") }

func language(settings []string) string {
	for _, line := range slices.Backward(settings) {
		if _, text, _ := strings.Cut(line, "="); setsLanguage(line) {
			return strings.Trim(text, `"' `)
		}
	}
	return ""
}

func system(ctx context.Context, env *function.Env, args nameArgs) (state.Change, error) {
	name, _, _ := strings.Cut(args.Name, " ")
	found, err := available(ctx, name)
	if err != nil {
		return state.Change{}, err
	}
	settings, err := lines.Read(settingsFile(env))
	if err != nil || language(settings) == name {
		return state.None("The locale is already %s", name), err
	}
	// Under test, an earlier state may be about to generate it.
	if !found && !env.Test {
		return state.Change{}, fmt.Errorf("there is no locale %s; generate it with locale.present", name)
	}
	return state.Change{
		Summary: "set the locale to " + name,
		Changes: value.NewDict("locale", name),
		Apply: func(context.Context, *state.Outcome) error {
			return lines.Write(settingsFile(env), lines.Put(settings, "LANG="+name, setsLanguage))
		},
	}, nil
}

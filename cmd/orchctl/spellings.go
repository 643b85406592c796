package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// What hands that know Salt will type. Each spelling works, or is refused with ours.

// addSaltSpellings gives a command Salt's flags for the type of a target, and its names for flags of ours.
func addSaltSpellings(command *cobra.Command, targetType *string) {
	flags := command.Flags()
	for _, kind := range []struct{ letter, name, tgtType string }{
		{"C", "compound", "compound"}, {"E", "pcre", "pcre"}, {"G", "grain", "grain"}, {"I", "pillar-match", "pillar"}, {"J", "pillar-pcre", "pillar_pcre"},
		{"L", "list", "list"}, {"N", "nodegroup", "nodegroup"}, {"P", "grain-pcre", "grain_pcre"}, {"S", "ipcidr", "ipcidr"},
	} {
		flags.BoolFuncP(kind.name, kind.letter, "", func(given string) error {
			if *targetType != "" || given != "true" {
				return errors.New("a target has one type; combine them as in 'G@os:Debian and L@w1,w2'")
			}
			*targetType = kind.tgtType
			return nil
		})
		flags.Lookup(kind.name).Hidden = true
	}
	addSaltNames(command)
}

func addSaltNames(command *cobra.Command) {
	ours := map[string]string{"out": "output", "async": "detach", "batch-size": "batch", "state_output": "state-output", "state_verbose": "state-verbose"}
	command.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if renamed, known := ours[name]; known {
			name = renamed
		}
		return pflag.NormalizedName(name)
	})
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if unknown, is := errors.AsType[*pflag.NotExistError](err); is && adviceOn(unknown.GetSpecifiedName()) != "" {
			return fmt.Errorf("%w; %s", err, adviceOn(unknown.GetSpecifiedName()))
		}
		return command.Root().FlagErrorFunc()(command, err)
	})
}

// adviceOn says what to do in place of a flag that a command lacks, or returns "".
func adviceOn(flag string) string {
	switch flag {
	case "t":
		return "Salt's -t is not needed, since a node that is silent is reported at once; --timeout limits how long one may take, and a test is --test"
	case "test":
		return "write `orchctl apply TARGET --test`, or give a state function test=True"
	case "pillar":
		return "match on pillar with -I, and lay some over it with `orchctl apply --pillar KEY=VALUE`"
	case "s", "static":
		return "leave it out, since -o json prints one document"
	case "failhard", "batch-safe-limit", "batch-safe-size":
		return "give --batch, which stops at the first failure unless --max-failures allows more"
	case "show-jid", "show-timeout", "hide-timeout", "summary", "p", "progress":
		return "leave it out, since every node is shown, and the last line has the counts and the job's ID"
	case "preview-target":
		return "`orchctl nodes TARGET` shows who matches"
	case "out-file", "output-file":
		return "redirect standard output"
	case "no-color", "no-colour":
		return "set NO_COLOR=1"
	case "return":
		return "the master keeps every return, for `orchctl jobs show`"
	}
	return ""
}

// addSaltKeywords lets test=True and its like follow a command's first word, in place of their flags.
func addSaltKeywords(command *cobra.Command) {
	checkWords, run := command.Args, command.RunE
	command.Args = func(command *cobra.Command, words []string) error {
		plain, _ := splitKeywords(words)
		return checkWords(command, plain)
	}
	command.RunE = func(command *cobra.Command, words []string) error {
		plain, keywords := splitKeywords(words)
		for _, keyword := range keywords {
			if err := setKeyword(command.Flags(), keyword); err != nil {
				return err
			}
		}
		return run(command, plain)
	}
}

func splitKeywords(words []string) (plain, keywords []string) {
	isKeyword := regexp.MustCompile(`^\s*[\w-]+\s*=`).MatchString
	for i, word := range words {
		if i > 0 && isKeyword(word) {
			keywords = append(keywords, word)
		} else {
			plain = append(plain, word)
		}
	}
	return plain, keywords
}

func setKeyword(flags *pflag.FlagSet, keyword string) error {
	key, text, _ := strings.Cut(keyword, "=")
	flag := flags.Lookup(map[string]string{"test": "test", "saltenv": "env", "pillarenv": "pillar-env"}[key])
	switch _, notBool := strconv.ParseBool(text); {
	case key == "pillar" && flags.Lookup("pillar") != nil:
		return errors.New("in place of pillar=..., write --pillar KEY=VALUE for each key; a:b=1 nests")
	case flag == nil:
		return fmt.Errorf("there is no argument %.40q; a test is --test or test=True, and `orchctl exec TARGET state.apply` takes Salt's other arguments", key)
	case key == "test" && notBool != nil:
		return fmt.Errorf("test= is True or False, not %.40q", text)
	}
	wasGiven, before := flag.Changed, flag.Value.String()
	if err := flags.Set(flag.Name, text); err != nil {
		return err
	} else if wasGiven && flag.Value.String() != before {
		return fmt.Errorf("%s= is given twice, or contradicts --%s", key, flag.Name)
	}
	return nil
}

package plan

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/standin"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

var (
	targetWord  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.:/-]*$`) })
	keywordItem = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w+=`) })
)

// checkReported refuses a step in which what a node reported is more than a value.
func checkReported(data *reported.Set, chunk *sls.Chunk) error {
	for key, v := range chunk.Args.All() {
		var err error
		switch key {
		case "tgt":
			err = checkReportedTarget(data, v)
		case "sls":
			for _, name := range value.Texts(v) {
				err = errors.Join(err, sls.CheckReportedName(data, name))
			}
		case "arg":
			err = checkReportedArg(data, v)
		case "kwarg", "pillar":
			if dict, _ := v.(*value.Dict); slices.ContainsFunc(dict.Keys(), data.IsAll) {
				err = errors.New("what a node reported cannot be a key here; write the key outright")
			}
		}
		if err != nil {
			return chunk.ArgPosition(value.Str(key)).Errorf("%w", err)
		}
	}
	return nil
}

func checkReportedTarget(data *reported.Set, tgt any) error {
	for _, text := range value.Texts(tgt) {
		shadow, isReported := data.Shadow(text)
		words, aligned := standin.Gaps(text, shadow)
		if isReported && (!aligned || !targetWord().MatchString(strings.Join(words, ""))) {
			return errors.New("what a node reported can only be one name in a target, and no pattern or expression")
		}
	}
	return nil
}

func checkReportedArg(data *reported.Set, arg any) error {
	if text, isText := arg.(string); isText {
		if shadow, _ := data.Shadow(text); len(strings.Fields(text)) != len(strings.Fields(shadow)) {
			return errors.New("what a node reported would be split into several arguments; write arg as a list")
		}
		arg = value.NewList(text)
	}
	for _, item := range Positional(arg) {
		text, _ := item.(string)
		if shadow, isReported := data.Shadow(text); isReported && keywordItem().FindString(text) != keywordItem().FindString(shadow) {
			return errors.New("what a node reported would be read as a keyword; give it by name in kwarg")
		}
	}
	return nil
}

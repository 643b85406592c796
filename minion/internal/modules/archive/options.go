package archive

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/glob"
	"orch/internal/salt/value"
)

// options is what we understand of tar's and unzip's command lines.
type options struct {
	strip    int
	exclude  []string
	ownOwner bool
	// junkPaths is -j, which to tar is bzip2 and to unzip means to drop the directories.
	junkPaths bool
}

func (o *options) UnmarshalArg(v any) error {
	words, err := shellquote.Split(value.Str(v))
	for len(words) > 0 && err == nil {
		word, argument, joined := strings.Cut(words[0], "=")
		words = words[1:]
		if !joined && len(words) > 0 && (strings.HasPrefix(word, "--strip") || word == "--exclude") {
			argument, words = words[0], words[1:]
		}
		switch word {
		case "--strip", "--strip-components":
			if o.strip, err = strconv.Atoi(argument); err != nil || o.strip < 0 {
				return fmt.Errorf("%s takes a number, not %q", word, argument)
			}
		case "--exclude":
			o.exclude = append(o.exclude, strings.TrimSuffix(argument, "/"))
		case "--no-same-owner":
			o.ownOwner = true
		case "--verbose", "--extract", "--overwrite", "--same-owner", "--preserve-permissions", "--gzip", "--bzip2", "--xz", "--zstd":
		default:
			// These letters choose a compression or an amount of talk, or ask for what happens anyway.
			if strings.Trim(strings.TrimPrefix(word, "-"), "xfvzjJapoq") != "" {
				return fmt.Errorf("%q is not supported; --strip-components, --exclude and --no-same-owner are", word)
			}
			o.ownOwner = o.ownOwner || strings.Contains(word, "o")
			o.junkPaths = o.junkPaths || strings.Contains(word, "j")
		}
	}
	return err
}

// place returns what is left of a member's name after stripping, or "" if the member is left out.
func (o options) place(written string) (string, error) {
	if !filepath.IsLocal(written) {
		return "", fmt.Errorf("%q would be outside the directory", written)
	}
	parts := strings.FieldsFunc(written, func(r rune) bool { return r == '/' })
	if slices.Contains(parts, "..") {
		return "", fmt.Errorf("%q could be outside the directory", written)
	}
	if len(parts) <= o.strip || o.excludes(parts) {
		return "", nil
	}
	return strings.Join(parts[o.strip:], "/"), nil
}

// excludes matches any run of a name's parts, as tar does.
func (o options) excludes(parts []string) bool {
	for _, pattern := range o.exclude {
		for start := range parts {
			rest := strings.Join(parts[start:], "/")
			if glob.Match(pattern, rest) || glob.Match(path.Join(pattern, "*"), rest) {
				return true
			}
		}
	}
	return false
}

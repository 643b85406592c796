package pip

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/function"
	"orch/internal/salt/mark/secret"
	"orch/minion/internal/fetch"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
	"orch/minion/internal/userinfo"
)

var (
	variablePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[A-Z0-9_]+\}`) })
	// pathOption matches a line whose path pip looks for beside the file.
	pathOption = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*(-r|--requirement|-c|--constraint|-f|--find-links)[\s=]*("[^"]*"|'[^']*'|\S+)`)
	})
)

// copies are private files of requirements without the logins of their git URLs, which pip would put on git's command line.
type copies struct {
	runner
	secrets *secret.Set
	logins  []*userinfo.Login
	paths   []string
}

func (c *copies) remove() {
	for _, path := range c.paths {
		_ = os.Remove(path) // It is among the temporary files.
	}
}

// of returns the path that pip is to read for a file of requirements.
func (c *copies) of(ctx context.Context, env *function.Env, location string) (string, error) {
	if filepath.IsAbs(location) {
		return c.ofFile(ctx, location, nil)
	}
	text, err := fetch.Text(ctx, env, fetch.Unverified(location))
	if err != nil {
		return "", err
	}
	return c.ofText(ctx, text)
}

// ofText returns the path of a copy of a text that is not on the node.
func (c *copies) ofText(ctx context.Context, text string) (string, error) {
	text, err := c.withoutLogins(ctx, text, nil)
	if err != nil {
		return "", err
	}
	return c.save(text)
}

// ofFile returns path itself, unless that or a file which it names has a login. within holds the files that led to it.
func (c *copies) ofFile(ctx context.Context, path string, within []string) (string, error) {
	// The user gets the copy, so it is the user who reads.
	text, err := c.run(ctx, "cat", "--", path)
	if err != nil || slices.Contains(within, path) {
		return path, nil // pip says what is wrong with it.
	}
	known := len(c.logins)
	text, err = c.withoutLogins(ctx, text, append(within, path))
	if err != nil || len(c.logins) == known {
		return path, err
	}
	return c.save(text)
}

func (c *copies) save(text string) (string, error) {
	path, err := process.TempFile(c.User, text)
	c.paths = append(c.paths, path)
	return path, err
}

// withoutLogins returns text as it must be in another folder. It is that of the last file in within, if there is one.
func (c *copies) withoutLogins(ctx context.Context, text string, within []string) (_ string, err error) {
	requirements := lines.Split(lines.Plain(text))
	for i, written := range requirements {
		line := c.expand(written)
		if option := pathOption().FindStringSubmatch(line); option != nil {
			path, isLocal := locate(strings.Trim(option[2], `"'`), within)
			if isLocal && option[1] != "-f" && option[1] != "--find-links" {
				if path, err = c.ofFile(ctx, path, within); err != nil {
					return "", err
				}
			}
			if isLocal {
				requirements[i] = option[1] + " " + shellquote.Join(path) + line[len(option[0]):]
			}
		} else if strings.Contains(line, "git+http") && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			if public, login := userinfo.Cut(c.secrets, line); login != nil {
				requirements[i], c.logins = public, append(c.logins, login)
			}
		}
	}
	return lines.Join(requirements), nil
}

// locate returns the absolute path of what the last file in within names, and whether that is on the node.
func locate(path string, within []string) (string, bool) {
	if !filepath.IsAbs(path) && len(within) > 0 {
		path = filepath.Join(filepath.Dir(within[len(within)-1]), path)
	}
	_, err := os.Stat(path)
	return path, err == nil && filepath.IsAbs(path)
}

// expand fills in each ${NAME} that has a value, as pip does.
func (c *copies) expand(line string) string {
	return variablePattern().ReplaceAllStringFunc(line, func(variable string) string {
		name := strings.Trim(variable, "${}")
		text, isGiven := c.Env.Map()[name]
		if !isGiven {
			text = os.Getenv(name)
		}
		return cmp.Or(text, variable)
	})
}

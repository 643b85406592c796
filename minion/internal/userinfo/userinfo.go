// Package userinfo keeps the user and the password of a URL off command lines, which every user of a node can read.
package userinfo

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"orch/internal/salt/mark/secret"
)

// Login is what a URL held before its host.
type Login struct {
	User, Password string
	// Scheme, Host and Path say what it is for. Host has its port.
	Scheme, Host, Path string
	// written is the user and the password as the URL spelled them.
	written string
}

// find also takes a URL that is part of a text, such as name@git+https://host/path#egg=name.
func find(text string) *Login {
	before, rest, _ := strings.Cut(text, "://")
	authority, path := cutAtAny(rest, "/ \t")
	at := strings.LastIndexByte(authority, '@')
	if at < 1 {
		return nil
	}
	scheme := before[len(strings.TrimRightFunc(before, unicode.IsLetter)):]
	user, password, _ := strings.Cut(authority[:at], ":")
	// A user alone may be a token. With SSH it is only an account.
	if password == "" && !strings.HasPrefix(scheme, "http") {
		return nil
	}
	path, _ = cutAtAny(path, "@#? \t")
	return &Login{User: unescaped(user), Password: unescaped(password), Scheme: scheme, Host: authority[at+1:], Path: path, written: authority[:at]}
}

func cutAtAny(text, characters string) (before, rest string) {
	if at := strings.IndexAny(text, characters); at >= 0 {
		return text[:at], text[at:]
	}
	return text, ""
}

func unescaped(text string) string {
	plain, _ := url.PathUnescape(text) // A stray % stands for itself.
	return cmp.Or(plain, text)
}

// Without returns text without the login of the URL in it.
func Without(text string) string {
	if login := find(text); login != nil {
		return strings.Replace(text, "://"+login.written+"@", "://", 1)
	}
	return text
}

// Cut is [Without], and also returns the login or nil. Its password is masked from then on.
func Cut(secrets *secret.Set, text string) (string, *Login) {
	login := find(text)
	if login != nil {
		_, spelled, _ := strings.Cut(login.written, ":")
		secrets.Add(login.Password, spelled)
	}
	return Without(text), login
}

// Refuse returns an error if one of the words of a command has a URL with a password. instead says what to do.
func Refuse(secrets *secret.Set, instead string, words ...string) error {
	for _, word := range words {
		if public, login := Cut(secrets, word); login != nil && login.Password != "" {
			return fmt.Errorf("the password in %s would be on a command line, which every user of the node can read; %s", public, instead)
		}
	}
	return nil
}

// ForGit returns the variables that give logins, which may be nil, to git and to any git that a program starts.
// The first for a host holds for all of it, as submodules need, and a further one for its own path.
func ForGit(logins ...*Login) (variables []string) {
	var settings, origins []string
	set := func(key, text string) {
		settings = append(settings, "'"+strings.ReplaceAll(key+"="+text, "'", `'\''`)+"'")
	}
	for i, login := range logins {
		if login == nil {
			continue
		}
		origin := login.Scheme + "://" + login.Host
		section := "credential." + origin
		if slices.Contains(origins, origin) {
			section += strings.TrimRight(login.Path, "/")
		}
		origins = append(origins, origin)
		if login.Password != "" {
			set(section+".helper", "") // The user's own helpers neither answer first nor store it.
		}
		set(section+".username", login.User)
		set(section+".helper", fmt.Sprintf(`!f() { printf 'password=%%s\n' "$GIT_PASSWORD_%d"; }; f`, i))
		variables = append(variables, fmt.Sprintf("GIT_PASSWORD_%d=%s", i, login.Password))
		// git would put a remote's stored URL on the command line of its own transport.
		set("url."+origin+"/.insteadOf", login.Scheme+"://"+login.written+"@"+login.Host+"/")
	}
	if settings == nil {
		return nil
	}
	// GIT_CONFIG_COUNT is newer than the git of some systems.
	return append(variables, "GIT_CONFIG_PARAMETERS="+strings.Join(settings, " "))
}

// Package git mirrors repositories with the git program, and serves their commits as file systems.
package git

import (
	"errors"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Prefix tells an address from a folder.
const Prefix = "git+"

// Address is git+URL[#REF[:FOLDER]].
type Address struct {
	// URL holds no credentials, so it may be shown.
	URL string
	// Ref is a branch, a tag or a commit. Empty is the remote's default branch.
	Ref string
	// Folder is "." for the whole repository.
	Folder string

	user, password string
	// site is the scheme and host that the credentials are for.
	site string
	// repository is the same for the ways to one repository, such as https and ssh.
	repository string
}

// Parse reads an address. Its errors quote nothing, since any part of a malformed one may be a password.
func Parse(text string) (Address, error) {
	location, fragment, _ := strings.Cut(strings.TrimPrefix(text, Prefix), "#")
	ref, folder, _ := strings.Cut(fragment, ":")
	a := Address{URL: location, Ref: ref, Folder: path.Clean(strings.Trim(folder, "/"))}
	if err := a.parseURL(); err != nil {
		return Address{}, err
	}
	switch {
	case strings.Contains(fragment, "@"):
		return Address{}, errMalformed
	case !fs.ValidPath(a.Folder):
		return Address{}, errors.New("its FOLDER leads out of the repository")
	}
	return a, nil
}

var errMalformed = errors.New("want git+URL[#REF[:FOLDER]], with a URL such as https://HOST/PATH or ssh://USER@HOST/PATH; " +
	"in a password, write each of # , / ? @ and % as its %XX")

func (a *Address) parseURL() error {
	short := regexp.MustCompile(`^(?:\w[\w.-]*@)?(\w[\w.-]*):([^:@-][^@]*)$`).FindStringSubmatch(a.URL)
	if short != nil && !strings.Contains(a.URL, "://") {
		a.repository = repositoryAt(short[1], short[2])
		return nil
	}
	parsed, err := url.Parse(a.URL)
	if err != nil || strings.Contains(a.URL, "?") || !strings.HasPrefix(parsed.Path, "/") {
		return errMalformed
	}
	_, hasPassword := parsed.User.Password()
	isLocal := parsed.Scheme == "" || parsed.Scheme == "file"
	switch {
	case isLocal && parsed.Host == "":
	case !slices.Contains([]string{"https", "http", "ssh", "git"}, parsed.Scheme):
		return errMalformed
	case parsed.Host == "", parsed.Host[0] == '-', strings.Contains(parsed.EscapedPath(), "@"):
		return errMalformed
	case strings.HasPrefix(parsed.Scheme, "http"):
		a.user, a.site = parsed.User.Username(), parsed.Scheme+"://"+parsed.Host
		a.password, _ = parsed.User.Password()
		parsed.User = nil
		a.URL = parsed.String()
	case hasPassword:
		return errors.New("only https takes a password; for ssh, give the master's user a key")
	}
	if strings.ContainsAny(a.user+a.password, "\r\n\x00") {
		return errMalformed
	}
	a.repository = repositoryAt(parsed.Hostname(), parsed.Path)
	return nil
}

func repositoryAt(host, location string) string {
	return strings.ToLower(host + path.Clean(strings.TrimSuffix(path.Clean("/"+location), ".git")))
}

// SameRepository reports whether two addresses have one host and path.
func (a Address) SameRepository(other Address) bool { return a.repository == other.repository }

// String returns the address without its credentials.
func (a Address) String() string {
	switch {
	case a.Folder != ".":
		return Prefix + a.URL + "#" + a.Ref + ":" + a.Folder
	case a.Ref != "":
		return Prefix + a.URL + "#" + a.Ref
	}
	return Prefix + a.URL
}

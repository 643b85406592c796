package target

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The longest name that DNS allows.
const maxName = 253

// AlwaysRoles returns the words that are roles even when no node has them.
func AlwaysRoles() []string { return []string{"master", "pool", "etcd"} }

// ValidateNewID is [ValidateID] for one that no node has yet.
func ValidateNewID(id string) error { return cmp.Or(ValidateID(id), ValidateNew("ID", id)) }

// ValidateNew refuses a new ID, role or cluster that means something to a shell, YAML or Jinja, or may only look like another.
func ValidateNew(what, name string) error {
	for _, r := range name {
		if r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r) {
			return fmt.Errorf("the %s %.80q holds %+q; use only ASCII letters, digits, dots, dashes and underscores", what, name, r)
		}
	}
	return validateName(what, name)
}

// ValidateID refuses an ID that a target could not name by itself.
func ValidateID(id string) error {
	if slices.Contains(AlwaysRoles(), id) {
		return fmt.Errorf("the ID %q is the name of a role; choose another, such as %q", id, id+"-1")
	}
	return validateName("ID", id)
}

// ValidateRole refuses a role that a target could not name by itself.
func ValidateRole(role string) error { return validateName("role", role) }

func validateName(what, name string) error {
	var fault string
	at := strings.IndexFunc(name, func(r rune) bool {
		return !unicode.IsPrint(r) || r == utf8.RuneError || strings.ContainsRune(` *?[]>/\,()@"'`, r)
	})
	switch {
	case name == "":
		fault = "is empty"
	case len(name) > maxName:
		fault = fmt.Sprintf("is longer than %d bytes", maxName)
	case at >= 0:
		r, _ := utf8.DecodeRuneInString(name[at:])
		fault = fmt.Sprintf("holds %q", r)
	case name[0] == '-' || name[0] == '.':
		fault = fmt.Sprintf("starts with %q", name[0])
	case name == "and" || name == "or" || name == "not":
		fault = "is an operator of targets"
	default:
		return nil
	}
	return fmt.Errorf("the %s %.80q %s; use a name of letters, digits, dots and dashes, with no spaces or wildcards", what, name, fault)
}

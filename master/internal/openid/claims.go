package openid

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"orch/proto"
)

const longestName = 253

// claims is what the provider says of a person.
type claims map[string]any

func (c claims) text(name string) string {
	text, _ := c[name].(string)
	return text
}

// texts takes one alone for a list of it, as some providers write that.
func (c claims) texts(name string) (texts []string, ok bool) {
	switch claim := c[name].(type) {
	case nil:
		return nil, true
	case string:
		return []string{claim}, true
	case []any:
		for _, item := range claim {
			text, isText := item.(string)
			if !isText {
				return nil, false
			}
			texts = append(texts, text)
		}
		return texts, true
	}
	return nil, false
}

func (p *Provider) personOf(said claims) (*proto.Operator, error) {
	if said.text("sub") == "" {
		return nil, errors.New("the provider names no subject")
	}
	name, err := p.nameOf(said)
	if err != nil {
		return nil, err
	}
	groups, ok := said.texts(p.GroupsClaim)
	if !ok {
		return nil, fmt.Errorf("the claim %s of %s is not a list of names; choose another with oidc-groups-claim", p.GroupsClaim, name)
	}
	slices.Sort(groups)
	return &proto.Operator{
		Name: name, Subject: p.Issuer + " " + said.text("sub"), FullName: fmt.Sprintf("%.100s", said.text("name")), Groups: slices.Compact(groups),
	}, nil
}

// nameOf returns a name with an @ inside it, which no other kind of operator has.
func (p *Provider) nameOf(said claims) (string, error) {
	name := strings.ToLower(said.text(p.NameClaim))
	unfit := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && !strings.ContainsRune("@._-+'#=|:", r)
	}
	switch {
	case name == "":
		return "", fmt.Errorf("the provider gave no claim %s; ask for it with oidc-scopes, or choose another with oidc-name-claim", p.NameClaim)
	case strings.ContainsFunc(name, unfit) || strings.ContainsAny(name[:1], "@-") || len(name) > longestName:
		return "", fmt.Errorf("%.80q cannot be an operator's name; change it at the provider, or choose another claim with oidc-name-claim", name)
	case p.NameClaim == "email" && fmt.Sprint(said["email_verified"]) == "false":
		return "", fmt.Errorf("the provider has not verified the address %s; verify it there, or choose another claim with oidc-name-claim", name)
	case !strings.Contains(name, "@"):
		return name + "@" + p.Host, nil
	}
	return name, nil
}

package fleet

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/store"
	"orch/proto"
)

// A person is an operator with no key, whom the provider vouches for. It is known by its subject, keeps the name
// that it first signed in with, and has a copy of its groups' rules, so that nothing else need tell it from any operator.

const longestGroup = 256

func checkGroupName(name string) error {
	hidden := func(r rune) bool { return !unicode.IsPrint(r) }
	if name == "@" || len(name) > longestGroup || strings.ContainsFunc(name, hidden) {
		return fmt.Errorf("%.80q is no group; write @ and then its name as the provider gives it, such as @ops", name)
	}
	return nil
}

func errPersonsRules(person *proto.Operator) error {
	return fmt.Errorf("%s is a person's name, and people have the rules of their groups; give rules to @GROUP", person.Name)
}

// newPerson makes the first key from the subject, so that its revocation is still known after a restore that has lost the person.
func (f *Fleet) newPerson(name, subject string) *proto.Operator {
	key := fmt.Sprintf("person-%.16x", sha256.Sum256([]byte(subject)))
	if f.operators[key] != nil {
		key = "person-" + rand.Text()
	}
	return &proto.Operator{Name: name, Subject: subject, PublicKey: key, SinceMs: time.Now().UnixMilli()}
}

func isPersonWithoutRules(operator *proto.Operator) bool {
	return operator.IsPerson() && !operator.Admin && len(operator.Rules) == 0
}

func isIn(person, group *proto.Operator) bool {
	return group.IsGroup() && slices.Contains(person.Groups, group.Name[1:])
}

func (f *Fleet) members(group *proto.Operator) []*proto.Operator {
	return slices.DeleteFunc(f.activeOperators(), func(person *proto.Operator) bool { return !isIn(person, group) })
}

func (f *Fleet) groupsOf(person *proto.Operator) []*proto.Operator {
	groups := slices.DeleteFunc(f.activeOperators(), func(group *proto.Operator) bool { return !isIn(person, group) })
	slices.SortFunc(groups, func(a, b *proto.Operator) int { return cmp.Compare(a.Name, b.Name) })
	return groups
}

// regrant returns a copy of a person with the rules that its groups have now. If any of them needs a review, it
// does. narrowed is set if it has lost something, which counts as having its rules replaced.
func (f *Fleet) regrant(before *proto.Operator) (person *proto.Operator, narrowed bool) {
	person = protobuf.CloneOf(before)
	person.Admin, person.Rules, person.NeedsReview = false, nil, nil
	for _, group := range f.groupsOf(person) {
		person.Admin = person.Admin || group.Admin
		person.Rules = withRules(person.Rules, group.Rules)
		if group.GetNeedsReview() {
			person.NeedsReview = new(true)
		}
	}
	if person.Admin {
		person.Rules = nil
	} else {
		narrowed = before.Admin || len(withRules(person.Rules, before.Rules)) > len(person.Rules)
	}
	narrowed = narrowed || person.GetNeedsReview() && !before.GetNeedsReview()
	if narrowed {
		person.SinceMs = time.Now().UnixMilli()
	}
	return person, narrowed
}

// SignIn takes the provider's word on a person, and returns that operator unless it may have no session.
// narrowed is set, also with an error, if the person has lost rules. The caller then cuts it off.
func (f *Fleet) SignIn(tx *store.Tx, claimed *proto.Operator) (person *proto.Operator, narrowed bool, _ error) {
	known := f.findOperator(func(operator *proto.Operator) bool { return operator.Subject == claimed.Subject })
	switch {
	case known.GetRevokedMs() != 0:
		return known, false, Barred(known)
	case known != nil:
		person = protobuf.CloneOf(known)
	case f.OperatorNamed(tx, claimed.Name) != nil:
		return nil, false, fmt.Errorf("another account at the provider has signed in as %s; if that one is gone, "+
			"an administrator can free the name with `orchctl operators revoke %[1]s`", claimed.Name)
	default:
		person = f.newPerson(claimed.Name, claimed.Subject)
	}
	if f.wasRevoked(person.PublicKey) {
		f.revoke(person)
		tx.Record(operatorRecord(person))
		return person, false, Barred(person)
	}
	person.FullName, person.Groups = claimed.FullName, slices.Clone(claimed.Groups)
	var refusal error
	for _, group := range f.groupsOf(person) {
		refusal = cmp.Or(refusal, Barred(group))
	}
	if refusal != nil {
		// Its open sessions must not gain the rules of a suspended group.
		person.Groups = slices.DeleteFunc(person.Groups, func(name string) bool { return !slices.Contains(known.GetGroups(), name) })
	}
	person, narrowed = f.regrant(person)
	refusal = cmp.Or(refusal, Barred(person))
	if (known != nil || refusal == nil) && !protobuf.Equal(known, person) {
		f.recordOperator(tx, person)
	}
	return person, narrowed, refusal
}

// findOperator also looks at the revoked, and returns the one that was revoked last.
func (f *Fleet) findOperator(wanted func(*proto.Operator) bool) (found *proto.Operator) {
	for _, operator := range f.operators {
		if wanted(operator) && operator.RevokedMs >= found.GetRevokedMs() {
			found = operator
		}
	}
	return found
}

// barredPerson is Barred for a person.
func barredPerson(person *proto.Operator) error {
	switch {
	case person.RevokedMs != 0:
		return fmt.Errorf("%s is revoked; an administrator can let that person sign in again with `orchctl operators confirm %[1]s`", person.Name)
	case person.Suspended:
		return errSuspended(person.Name, person)
	case isPersonWithoutRules(person):
		return fmt.Errorf("%s is in no group that has rules here (the provider named %.300s); "+
			"an administrator can give a group some with `orchctl operators add @GROUP`", person.Name, cmp.Or(strings.Join(person.Groups, ", "), "none"))
	}
	return nil
}

// readmit lets a revoked person sign in again, if there is one of that name. Its old sessions stay dead with its old key.
func (f *Fleet) readmit(tx *store.Tx, name string) {
	revoked := f.findOperator(func(operator *proto.Operator) bool { return operator.Name == name && operator.Subject != "" })
	if revoked == nil || f.OperatorNamed(tx, name) != nil {
		return
	}
	former := protobuf.CloneOf(revoked)
	former.Subject = ""
	tx.Record(operatorRecord(former))
	tx.Record(operatorRecord(f.newPerson(name, revoked.Subject)))
}

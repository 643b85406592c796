package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nkeys"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/salt/source/suggest"
	"orch/internal/salt/target"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	// admin is the operator whose key is in the master's data folder.
	admin    = "admin"
	maxRules = 100
)

func (f *Fleet) setOperator(operator *proto.Operator) {
	maps.DeleteFunc(f.operators, func(_ string, other *proto.Operator) bool {
		return other.Name == operator.Name && operator.RevokedMs == 0 && other.RevokedMs == 0
	})
	f.operators[operator.PublicKey] = operator
}

func operatorRecord(operator *proto.Operator) *proto.Record {
	return &proto.Record{Kind: &proto.Record_AddedOperator{AddedOperator: operator}}
}

// SetAdmin makes a public key the one of the operator admin.
func (f *Fleet) SetAdmin(public string) error {
	return f.store.Update(func(tx *store.Tx) error {
		if f.operators[public].GetName() != admin {
			if old, err := f.operatorNamed(admin); err == nil {
				f.config.Revoked(old.PublicKey)
			}
			tx.Record(operatorRecord(&proto.Operator{Name: admin, PublicKey: public, Admin: true}))
		}
		return nil
	})
}

// Operator returns the operator who has a public key, also a revoked one, or nil. Nobody changes it.
func (f *Fleet) Operator(public string) (operator *proto.Operator) {
	f.store.View(func(*store.Tx) { operator = f.operators[public] })
	return operator
}

// Barred says why an operator's key does not work, or returns nil.
func Barred(operator *proto.Operator) error {
	switch {
	case operator.IsPerson():
		return barredPerson(operator)
	case operator.RevokedMs != 0:
		return fmt.Errorf("the key of %s is revoked", operator.Name)
	case operator.Suspended && operator.IsGroup():
		return errSuspended("the group "+operator.Name, operator)
	case operator.Suspended:
		return errSuspended("the key of "+operator.Name, operator)
	}
	return nil
}

func errSuspended(what string, operator *proto.Operator) error {
	return fmt.Errorf("%s is suspended since the master was restored; admin can run `orchctl operators confirm %s`", what, operator.Name)
}

// Operators lists those who are not revoked, by name.
func (f *Fleet) Operators() (*proto.OperatorList, error) {
	var list proto.OperatorList
	err := f.store.Update(func(*store.Tx) error {
		list.Operators = f.activeOperators()
		return nil
	})
	slices.SortFunc(list.Operators, func(a, b *proto.Operator) int { return cmp.Compare(a.Name, b.Name) })
	return &list, err
}

func (f *Fleet) activeOperators() []*proto.Operator {
	return slices.DeleteFunc(slices.Collect(maps.Values(f.operators)), func(operator *proto.Operator) bool { return operator.RevokedMs != 0 })
}

func (f *Fleet) operatorNamed(name string) (*proto.Operator, error) {
	var names []string
	for _, operator := range f.activeOperators() {
		if operator.Name == name {
			return operator, nil
		}
		names = append(names, operator.Name)
	}
	return nil, fmt.Errorf("there is no operator %.80q%s", name, cmp.Or(suggest.Hint(name, names), "; `orchctl operators list` shows them"))
}

func checkOperatorName(operator *proto.Operator) error {
	if operator.IsGroup() {
		return checkGroupName(operator.Name)
	} else if operator.IsPerson() {
		return errPersonsRules(operator)
	} else if err := target.ValidateRole(operator.Name); err != nil {
		return fmt.Errorf("an operator is named like a role: %w", err)
	}
	return nil
}

// AddOperator lets a new key in, or the people of a group. Asking again with the same name and key changes nothing.
func (f *Fleet) AddOperator(wanted *proto.Operator) (*proto.Operator, error) {
	if err := checkOperatorName(wanted); err != nil {
		return nil, err
	} else if !nkeys.IsValidPublicUserKey(wanted.PublicKey) {
		return nil, errors.New("the operator's public key is malformed")
	} else if err := f.checkGrant(wanted); err != nil {
		return nil, err
	}
	added := &proto.Operator{Name: wanted.Name, PublicKey: wanted.PublicKey, Admin: wanted.Admin, Rules: wanted.Rules, SinceMs: time.Now().UnixMilli()}
	added.NeedsReview = wanted.NeedsReview
	if added.IsGroup() {
		added.PublicKey = "group-" + added.PublicKey // which nobody can prove to hold
	}
	err := f.store.Update(func(tx *store.Tx) error {
		namesake, _ := f.operatorNamed(added.Name)
		switch {
		case namesake.GetPublicKey() == added.PublicKey:
			added = namesake
		case namesake != nil || added.Name == admin:
			return fmt.Errorf("there is an operator %s already; change it with `orchctl operators set`, or revoke it first", added.Name)
		case f.operators[added.PublicKey] != nil:
			return errors.New("that key is or was another operator's")
		default:
			f.recordOperator(tx, added)
		}
		return nil
	})
	return added, err
}

// SetRules replaces what an operator may do. The caller cuts it off.
func (f *Fleet) SetRules(wanted *proto.Operator) (*proto.Operator, error) {
	if err := f.checkGrant(wanted); err != nil {
		return nil, err
	}
	return f.changeOperator(wanted.Name, func(operator *proto.Operator) error {
		if operator.IsPerson() {
			return errPersonsRules(operator)
		}
		operator.Admin, operator.Rules, operator.SinceMs = wanted.Admin, wanted.Rules, time.Now().UnixMilli()
		operator.NeedsReview = cmp.Or(wanted.NeedsReview, operator.NeedsReview)
		return nil
	})
}

// AddRules gives an operator those of the rules that it lacks.
func (f *Fleet) AddRules(wanted *proto.Operator) (*proto.Operator, error) {
	if err := f.checkGrant(&proto.Operator{Rules: wanted.Rules}); err != nil {
		return nil, err
	}
	return f.changeOperator(wanted.Name, func(operator *proto.Operator) error {
		if operator.IsPerson() {
			return errPersonsRules(operator)
		} else if operator.Admin {
			return fmt.Errorf("%s is an administrator, and may do everything; to limit it, use `orchctl operators set`", operator.Name)
		}
		operator.Rules = withRules(operator.Rules, wanted.Rules)
		operator.NeedsReview = cmp.Or(wanted.NeedsReview, operator.NeedsReview)
		return checkRuleCount(operator)
	})
}

// withRules returns rules, followed by those of more that it lacks.
func withRules(rules, more []*proto.Rule) []*proto.Rule {
	rules = slices.Clone(rules)
	for _, rule := range more {
		if !slices.ContainsFunc(rules, func(held *proto.Rule) bool { return protobuf.Equal(held, rule) }) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// RevokeOperator keeps an operator's key out for good. The caller cuts it off.
func (f *Fleet) RevokeOperator(name string) (*proto.Operator, error) {
	return f.changeOperator(name, func(operator *proto.Operator) error {
		f.revoke(operator)
		return nil
	})
}

func (f *Fleet) revoke(operator *proto.Operator) {
	operator.Admin, operator.Rules, operator.RevokedMs = false, nil, time.Now().UnixMilli()
	f.config.Revoked(operator.PublicKey)
}

// changeOperator records a changed copy of an operator, and returns it.
func (f *Fleet) changeOperator(name string, change func(*proto.Operator) error) (changed *proto.Operator, err error) {
	if name == admin {
		return nil, errors.New("admin is the master's own operator, and cannot be changed; for a new key, delete admin.key in the data folder and restart the master")
	}
	err = f.store.Update(func(tx *store.Tx) error {
		operator, err := f.operatorNamed(name)
		if err != nil {
			return err
		}
		changed = protobuf.CloneOf(operator)
		if err := change(changed); err != nil {
			return err
		}
		f.recordOperator(tx, changed)
		return nil
	})
	return changed, err
}

func (f *Fleet) recordOperator(tx *store.Tx, operator *proto.Operator) {
	if isPersonWithoutRules(f.operators[operator.PublicKey]) {
		// They were refused, and could not log out. New rules must not bring them back.
		for _, session := range f.liveSessions(operator.Name) {
			tx.Record(endRecord(session))
		}
	}
	tx.Record(operatorRecord(operator))
	if !operator.Admin {
		f.revokeTokensOf(tx, operator.Name)
	}
	for _, member := range f.members(operator) {
		person, _ := f.regrant(member)
		f.recordOperator(tx, person)
	}
}

func checkRuleCount(operator *proto.Operator) error {
	if len(operator.Rules) > maxRules {
		return fmt.Errorf("an operator may have %d rules at most", maxRules)
	}
	return nil
}

func (f *Fleet) checkGrant(operator *proto.Operator) error {
	if operator.Admin == (len(operator.Rules) > 0) {
		return errors.New("an operator is either an administrator or has rules")
	} else if err := checkRuleCount(operator); err != nil {
		return err
	}
	census := f.Census()
	for _, rule := range operator.Rules {
		// A mistyped word in `not mastr` would grant the masters.
		if _, err := census.Parse(rule.Target); err != nil {
			return err
		} else if _, err := f.ParseRule(rule.Target); err != nil {
			return err
		} else if slices.Contains(slices.Concat(rule.Functions, rule.States, rule.Plans, rule.Hooks, rule.Envs), "") {
			return errors.New("a rule names an empty function, state, plan, hook or environment")
		}
	}
	return nil
}

// ParseRule reads the target of an access rule, which no node can talk its way into or out of.
func (f *Fleet) ParseRule(expression string) (*target.Expr, error) {
	expr, err := target.Parse(expression, f.config.Groups)
	if err != nil {
		return nil, err
	} else if err := f.checkHarmless(expr); err != nil {
		return nil, fmt.Errorf("a rule's target %w", err)
	}
	return expr, nil
}

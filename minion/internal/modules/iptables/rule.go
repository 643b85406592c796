package iptables

import (
	"errors"
	"slices"
	"strings"

	"orch/internal/salt/value"
)

// rule writes options in the order in which Salt does, so that a file of rules that a tree builds stays as it is.
type rule struct {
	options *value.Dict
	words   []string
}

// negated cuts a leading "!" or "not ".
func negated(text string) (mark, rest string) {
	for _, start := range []string{"!", "not "} {
		if rest, found := strings.CutPrefix(text, start); found {
			return "! ", strings.TrimSpace(rest)
		}
	}
	return "", text
}

func quoted(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// take writes an option under a flag, if it was given. A list has commas between its members.
func (r *rule) take(key, flag string) {
	v, given := r.options.Delete(key)
	if !given || v == false {
		return
	}
	mark, parts := "", value.Texts(v)
	for i, part := range parts {
		if negation, rest := negated(part); negation != "" {
			mark, parts[i] = negation, rest
		}
	}
	r.words = append(r.words, strings.TrimSpace(mark+flag+" "+strings.Join(parts, ",")))
}

// load adds the match that an option belongs to.
func (r *rule) load(match, key string) {
	if r.options.Has(key) && !slices.Contains(r.words, "-m "+match) {
		r.words = append(r.words, "-m "+match)
	}
}

// followsTarget reports whether an option is one of a target. iptables takes any order once it knows the target.
func followsTarget(key string) bool {
	const starts = `log- nflog- ulog- to- set- queue- and- or- xor- on- ttl-dec ttl-inc ttl-set hl-dec hl-inc hl-set hmark- led- tproxy- rateest-ewmalog`
	const whole = `to reject-with random random-fully persistent notrack add-set del-set exist timeout save-mark restore-mark nfmask ctmask
		checksum-fill clamp-mss-to-pmtu ctevents expevents helper zone gateway ecn-tcp-remove strip-options selctx src-pfx dst-pfx
		save restore new nodst hashmode hash-init clustermac total-nodes local-node rateest-name rateest-interval type`
	return slices.Contains(strings.Fields(whole), key) ||
		slices.ContainsFunc(strings.Fields(starts), func(start string) bool { return strings.HasPrefix(key, start) })
}

// buildRule returns the rule as it is written in a shell.
func buildRule(given *value.Dict) (string, error) {
	r := &rule{options: given.Clone()}
	for _, key := range []string{"name", "chain", "table", "save"} {
		r.options.Delete(key)
	}
	target := rule{options: r.options}
	for _, key := range []string{"j", "jump", "target"} {
		target.take(key, "--jump")
	}
	r.take("if", "-i")
	r.take("of", "-o")
	if r.options.At("match") != "policy" {
		r.take("proto", "-p")
	}
	hasProtocol := r.options.Has("protocol") || given.Has("proto") || given.Has("p")
	r.take("protocol", "-p")
	r.matches()
	for _, key := range []string{"dports", "sports"} {
		if r.options.Has(key) && !hasProtocol {
			return "", errors.New(key + " needs a protocol")
		}
		r.load("multiport", key)
		r.take(key, "--"+key)
	}
	r.load("comment", "comment")
	if comment, has := r.options.Delete("comment"); has {
		r.words = append(r.words, "--comment "+quoted(value.Str(comment)))
	}
	r.take("set", "--match-set")
	var late []string
	for _, key := range r.options.Keys() {
		switch key := value.Str(key); {
		case followsTarget(key):
			late = append(late, key)
		case len(key) == 1:
			r.take(key, "-"+key)
		default:
			r.take(key, "--"+key)
		}
	}
	for _, key := range slices.Sorted(slices.Values(late)) {
		if text, _ := r.options.At(key).(string); strings.ContainsAny(text, " \t") {
			r.options.Set(key, quoted(text))
		}
		target.take(key, "--"+key)
	}
	text := strings.Join(append(r.words, target.words...), " ")
	if strings.ContainsAny(text, "\r\n") {
		return "", errors.New("a rule is one line")
	}
	return text, nil
}

func (r *rule) matches() {
	written, _ := r.options.Delete("match")
	for match := range strings.FieldsFuncSeq(strings.Join(value.Texts(written), ","), func(c rune) bool { return c == ',' }) {
		r.words = append(r.words, "-m "+strings.TrimSpace(match))
		if slices.Contains([]string{"recent", "quota2", "pknock"}, strings.TrimSpace(match)) {
			r.take("name_", "--name")
		}
	}
	r.take("proto", "--proto")
	sets, _ := r.options.Delete("match-set")
	for _, set := range value.Texts(sets) {
		mark, set := negated(set)
		r.words = append(r.words, "-m set "+mark+"--match-set "+set)
	}
	r.load("state", "connstate")
	r.take("connstate", "--state")
	r.take("dport", "--dport")
	r.take("sport", "--sport")
}

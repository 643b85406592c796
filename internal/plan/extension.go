package plan

import (
	"maps"

	"orch/internal/salt/value"
)

// Extension is what plans can say beyond the core, and what that asks of the pillar. Any field may be unset.
type Extension struct {
	Kinds map[string]Kind
	// Due is its word for the argument of orch.select. With ToRelease, such a run goes to the pillar's release.
	Due       string
	ToRelease bool
	// UpdateKeys are the keys of the pillar "update" that it adds.
	UpdateKeys []string
	// CheckUpdate refuses what is wrong with those, and returns the keys that a plan has no use for.
	// given is what --pillar says of "update".
	CheckUpdate func(pillar, given *value.Dict, plan string) (unread []string, err error)
	// Differs returns a key in which a node's pillar would steer an update otherwise than the run's, or "".
	Differs func(run, own *value.Dict) string
	// Adoption says how to record the release of a node that has none, or returns "".
	Adoption func(grains *value.Dict) string
}

// Vocabulary is the kinds of step of the core and of some extensions. Nobody changes it.
type Vocabulary struct {
	Extensions []Extension
	Kinds      map[string]Kind
	dues       []string
}

// NewVocabulary returns that of the core, with extensions.
func NewVocabulary(extensions ...Extension) *Vocabulary {
	v := &Vocabulary{Extensions: extensions, Kinds: coreKinds(), dues: []string{"update", "migrations"}}
	for _, extension := range extensions {
		maps.Copy(v.Kinds, extension.Kinds)
		if extension.Due != "" {
			v.dues = append(v.dues, extension.Due)
		}
	}
	v.dues = append(v.dues, "always")
	return v
}

// Selector returns the extension that selects nodes for a word of orch.select, and whether one does.
func (v *Vocabulary) Selector(due string) (Extension, bool) {
	for _, extension := range v.Extensions {
		if extension.Due == due {
			return extension, true
		}
	}
	return Extension{}, false
}

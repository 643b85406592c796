package archive

import (
	"os"
	"path/filepath"

	"orch/minion/internal/undo"
)

// subjects returns what an extraction changes, if it first removes these names.
func (j *job) subjects(remove []string) []undo.Subject {
	top := string(j.Name)
	subjects := []undo.Subject{undo.File(top)}
	if j.Clean {
		remove = j.tops()
	} else if j.CleanParent {
		subjects = []undo.Subject{undo.Tree(top)}
	}
	for _, name := range remove {
		subjects = append(subjects, undo.Tree(filepath.Join(top, name)))
	}
	for _, m := range j.members {
		subjects = append(subjects, undo.Path(filepath.Join(top, m.name)))
	}
	return append(append(subjects, j.ownedSubjects()...), j.recordSubjects()...)
}

// ownedSubjects returns what is there already, and is to have the state's owner.
func (j *job) ownedSubjects() []undo.Subject {
	subjects := undo.Nothing()
	root, err := os.OpenRoot(string(j.Name))
	if err != nil {
		return subjects
	}
	defer root.Close()
	if j.owner.UID != nil || j.owner.GID != nil {
		names, _ := j.owned(root) // It may not have been extracted yet.
		for _, name := range names {
			subjects = append(subjects, undo.Perms(filepath.Join(string(j.Name), name)))
		}
	}
	return subjects
}

// recordSubjects returns what says which archive the files came from, which must go back with them.
func (j *job) recordSubjects() []undo.Subject {
	subjects := []undo.Subject{undo.Cached(j.record()), undo.Cached(filepath.Join(j.listings(), filepath.Base(j.record())))}
	others, _ := os.ReadDir(j.listings()) // There are none at first.
	for _, other := range others {
		record := filepath.Join(filepath.Dir(j.listings()), other.Name())
		subjects = append(subjects, undo.Cached(record), undo.Cached(filepath.Join(j.listings(), other.Name())))
	}
	return subjects
}

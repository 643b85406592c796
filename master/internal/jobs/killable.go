package jobs

import (
	"fmt"
	"slices"

	"orch/master/internal/store"
)

// CheckKill returns why there is nothing for Kill to do, or nil.
func (b *Board) CheckKill(id string) (err error) {
	b.store.View(func(*store.Tx) {
		var j *job
		switch j, err = b.find(id); {
		case err != nil:
		case j.done() && !slices.ContainsFunc(j.ended, (*task).abandoned):
			err = fmt.Errorf("job %s is over", j.spec.Id)
		case j.killed:
			err = fmt.Errorf("job %s has been told to stop", j.spec.Id)
		case b.held[j.spec.Run]:
			err = fmt.Errorf("job %s is held with run %s, which came from a backup", j.spec.Id, j.spec.Run)
		}
	})
	return err
}

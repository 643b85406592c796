package runs

import (
	"orch/master/internal/step"
)

// deleteKey is the step orch.delete_key.
func deleteKey(env *step.Env) (step.Result, error) {
	for _, node := range env.Run.GetNodes() {
		if node.Id != env.Node {
			continue
		}
		if deleted, err := env.DeleteKey(node.Id, node.Enrolment); err != nil {
			return step.Result{}, err
		} else if deleted {
			return step.Changed("deleted the key of %s", node.Id), nil
		}
	}
	return step.Result{Comment: "the key that it had when the run began is gone"}, nil
}

func (d *Driver) deleteKey(id, enrolment string) (bool, error) {
	deleted, err := d.Fleet.DeleteEnrolled(id, enrolment)
	if deleted && err == nil {
		d.CutOff(id)
	}
	return deleted, err
}

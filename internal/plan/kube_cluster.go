package plan

import "errors"

// KubeCheck refuses a run that its cluster is not fit for. At the head of a plan it is also done before the run starts.
type KubeCheck struct {
	OnMaster
	// Version is what the drained nodes are upgraded to. Without it, those that are behind go to the run's release.
	Version string `arg:"version"`
	// Force is set where the drains are forced, so that no disruption budget can hold them.
	Force bool `arg:"force"`
	// Adopt is a release that the nodes must be at already.
	Adopt string `arg:"adopt"`
	// IfDraining passes a run that drains no node, whatever state the cluster is in.
	IfDraining bool `arg:"if_draining"`
	// Leaving is set where the drained nodes go for good, which may be what fixes the cluster.
	Leaving bool `arg:"leaving"`
}

func (c *KubeCheck) check() error {
	if c.Adopt != "" && c.Version != "" {
		return errors.New("give adopt or version, not both")
	}
	return nil
}

// Conduct implements [Operation].
func (*KubeCheck) Conduct() Conduct { return Conduct{Looks: true, Predicts: true} }

// KubeRBAC adds what the cluster lacks of the release's cluster roles and bindings.
type KubeRBAC struct{ OnMaster }

// Conduct implements [Operation].
func (*KubeRBAC) Conduct() Conduct { return Conduct{Predicts: true} }

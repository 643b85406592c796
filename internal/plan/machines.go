package plan

import "time"

// MachineNote is a step that keeps track of what a new machine takes over from the old one.
type MachineNote struct {
	OnMaster
	Target
}

// MachineDelete deletes an old machine with the operator's command.
type MachineDelete struct {
	OnMaster
	Target
	Timeout time.Duration `arg:"timeout" default:"20m"`
}

// Conduct implements [Operation].
func (d *MachineDelete) Conduct() Conduct {
	return Conduct{Timeout: d.Timeout, Disruption: "delete the machine of", Deletes: true}
}

// MachineCreate creates a new machine with the operator's command, and waits for its minion.
type MachineCreate struct {
	OnMaster
	Target
	Timeout time.Duration `arg:"timeout" default:"20m"`
}

// Conduct implements [Operation].
func (c *MachineCreate) Conduct() Conduct {
	return Conduct{Timeout: c.Timeout, Disruption: "create a machine for"}
}

// KubeSetVersion sets the version at which kubeadm joins new control-plane nodes.
type KubeSetVersion struct {
	OnMaster
	Version string `arg:"version,required"`
}

func (s *KubeSetVersion) check() error {
	wait := KubeWait{Version: s.Version}
	err := wait.check()
	s.Version = wait.Version
	return err
}

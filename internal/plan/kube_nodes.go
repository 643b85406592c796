package plan

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// KubeCordon keeps new pods off a node.
type KubeCordon struct {
	OnMaster
	Target
}

// KubeUncordon lifts the cordon that orch set.
type KubeUncordon struct {
	OnMaster
	Target
}

// KubeDrain cordons a node and evicts its pods.
type KubeDrain struct {
	OnMaster
	Target
	Timeout time.Duration `arg:"timeout" default:"10m"`
	// Force evicts pods that have no controller, and at the deadline deletes those that are left.
	Force                bool `arg:"force"`
	AllowAttachedVolumes bool `arg:"allow_attached_volumes"`
}

// Conduct implements [Operation]. The wait for a place in the window is not part of the drain's time.
func (d *KubeDrain) Conduct() Conduct {
	return Conduct{Timeout: d.Timeout, KeepsTime: true, Disruption: "drain"}
}

// KubeWait waits until a node is back in its cluster.
type KubeWait struct {
	OnMaster
	Target
	// Version is the kubelet's, with no leading "v", or empty for any.
	Version string        `arg:"version"`
	Timeout time.Duration `arg:"timeout" default:"10m"`
}

func (w *KubeWait) check() error {
	if w.Version = strings.TrimPrefix(w.Version, "v"); w.Version != "" && !regexp.MustCompile(`^\d+\.\d+\.\d+([-+]\S+)?$`).MatchString(w.Version) {
		return fmt.Errorf("version is that of the kubelet in full, such as 1.34.3, not %.60q", w.Version)
	}
	return nil
}

// Conduct implements [Operation].
func (w *KubeWait) Conduct() Conduct { return Conduct{Timeout: w.Timeout, Looks: true} }

// KubeWaitProxy waits until kube-proxy has rolled out.
type KubeWaitProxy struct {
	OnMaster
	Timeout time.Duration `arg:"timeout" default:"10m"`
}

// Conduct implements [Operation].
func (w *KubeWaitProxy) Conduct() Conduct { return Conduct{Timeout: w.Timeout, Looks: true} }

// KubeDeleteNode deletes a node's Node object.
type KubeDeleteNode struct {
	OnMaster
	Target
}

// Conduct implements [Operation].
func (*KubeDeleteNode) Conduct() Conduct { return Conduct{Disruption: "delete", Deletes: true} }

package progress

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/proto"
)

func TestPreviewOfACluster(t *testing.T) {
	var text strings.Builder
	WritePreview(&text, &proto.RunPreview{Plan: "orch.patch", Cluster: "default", Kubernetes: &proto.KubernetesPreview{
		Versions: []*proto.NodeVersion{
			{Node: "m1", Current: "1.34.3", Wanted: "1.34.3"}, {Node: "w1", Current: "1.33.4", Wanted: "1.34.3"}, {Node: "w2", Current: "1.33.4", Wanted: "1.34.3"},
		},
		Addons:        []string{"dex: 2.14.0 -> 2.16.0"},
		UnmanagedPods: []*proto.UnmanagedPod{{Pod: "shop/debug", Node: "w2"}},
	}})
	assert.Equal(t, `Plan: patch, in the cluster default
Kubernetes:
  stays at 1.34.3: m1
  1.33.4 -> 1.34.3: w1 w2
Steps:
Add-ons:
  dex: 2.14.0 -> 2.16.0
Pods that no controller would bring back:
  shop/debug on w2
`, text.String())
}

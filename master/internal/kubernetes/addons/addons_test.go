package addons

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/kubernetes/addon"
	"orch/internal/salt/mark/secret"
)

func TestParsePutsNamespacesAndDefinitionsFirst(t *testing.T) {
	objects, err := parse([]byte("\ufeff---\r\n# nothing\r\n---\r\n" + `
{apiVersion: example.org/v1, kind: Widget, metadata: {name: one, namespace: shop}}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: two}}
  - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.org}}
---
{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}
`))
	require.NoError(t, err)
	var order []string
	for _, object := range objects {
		order = append(order, describe(object))
	}
	assert.Equal(t, []string{"CustomResourceDefinition widgets.example.org", "Namespace shop", "Widget shop/one", "ConfigMap two"}, order)
}

func TestParseNamesTheDocumentAtFault(t *testing.T) {
	for manifest, want := range map[string]string{
		"# nothing\n":         "holds no object",
		"# a\n---\nkind: Pod": "document 2 of its manifest: an object needs apiVersion",
		"a: [":                "document 1 of its manifest",
	} {
		_, err := parse([]byte(manifest))
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatAMinionReadIsVerified(t *testing.T) {
	const plain, starred = "a: 1\n", "# " + secret.Masked + "\n"
	for _, c := range [][3]string{
		{plain, "", ""}, {starred, addon.Sum([]byte(starred)), ""},
		{plain, addon.Sum(nil), "should have"}, {starred, "", "a secret of the pillar"}, {starred, addon.Sum(nil), "a secret of the pillar"},
	} {
		if _, err := verified(c[0], c[1]); c[2] == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, c[2])
		}
	}
}

func TestLacking(t *testing.T) {
	for _, c := range [][4]string{
		{"Deployment", "replicas: 2", "observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2", "its controller has not seen the change"},
		{"Deployment", "replicas: 2", "observedGeneration: 2, replicas: 3, updatedReplicas: 1, availableReplicas: 2", "1 of 2 pods are new"},
		{"Deployment", "replicas: 1", "observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1", "1 of 2 pods are available, with 1 old ones still there"},
		{"Deployment", "replicas: 2", "observedGeneration: 2, replicas: 2, updatedReplicas: 2", "0 of 2 pods are available"},
		{"Deployment", "replicas: 2", "observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2", ""},
		{"Deployment", "replicas: 0", "observedGeneration: 2", ""},
		{"DaemonSet", "", "observedGeneration: 2, desiredNumberScheduled: 3, updatedNumberScheduled: 2, numberAvailable: 3", "2 of 3 pods are new"},
		{"DaemonSet", "updateStrategy: {type: OnDelete}", "observedGeneration: 2, desiredNumberScheduled: 3, numberAvailable: 3", ""},
		{"StatefulSet", "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", "observedGeneration: 2, replicas: 3, updatedReplicas: 1, availableReplicas: 3", ""},
		{"ControllerRevision", "", "", ""},
	} {
		objects, err := parse([]byte("apiVersion: apps/v1\nkind: " + c[0] + "\nmetadata: {name: a, generation: 2}\nspec: {" + c[1] + "}\nstatus: {" + c[2] + "}"))
		require.NoError(t, err)
		assert.Equal(t, c[3], lacking(objects[0]), c)
	}
}

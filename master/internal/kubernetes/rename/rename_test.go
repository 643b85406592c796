package rename

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"orch/internal/kubernetes/planning"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/kubernetes/drain"
	"orch/master/internal/step"
	"orch/orchestrate"
)

var errCrash = errors.New("the master has crashed")

// world is a cluster in which the minion w1 has the Node "old".
type world struct {
	step.Minions
	api    *fake.Clientset
	grains map[string]*value.Dict
	// asksFor is the name in the node's request for a certificate.
	asksFor string
	// patience is how many more calls of the API or the minion succeed.
	patience int
}

func oldNode() *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "old", UID: "first",
			Labels: map[string]string{corev1.LabelHostname: "old", "tier": "front"}, Annotations: map[string]string{drain.CordonMark: "run", "note": "kept"}},
		Spec:   corev1.NodeSpec{Unschedulable: true, PodCIDR: "10.0.1.0/24", Taints: []corev1.Taint{{Key: "slow"}}},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}},
	}
}

func newWorld(objects ...runtime.Object) *world {
	w := &world{api: fake.NewSimpleClientset(append(objects, oldNode())...), asksFor: "w1", patience: -1, grains: map[string]*value.Dict{
		"w1": value.NewDict("nodename", "W1", "kubernetes_node", "old"), "w2": value.NewDict("nodename", "w2", "kubernetes_node", "w2"),
	}}
	w.api.PrependReactor("*", "certificatesigningrequests", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, &certificatesv1.CertificateSigningRequest{Status: certificatesv1.CertificateSigningRequestStatus{Certificate: []byte("signed")}}, nil
	})
	w.api.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return w.crashed(), nil, errCrash })
	return w
}

func (w *world) crashed() bool {
	if w.patience == 0 {
		return true
	}
	w.patience--
	return false
}

func (w *world) Nodes() []orchestrate.Node {
	return []orchestrate.Node{{ID: "w1", Grains: w.grains["w1"]}, {ID: "w2", Grains: w.grains["w2"]}}
}

func (w *world) Call(_ context.Context, _, function string, _ *value.Dict) (any, error) {
	if w.crashed() {
		return nil, errCrash
	}
	switch function {
	case "kubelet.request_name":
		key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		der, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:" + w.asksFor}}, key)
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})), err
	case "kubelet.rename":
		nodes := corev1.SchemeGroupVersion.WithResource("nodes")
		twin, err := w.api.Tracker().Get(nodes, "", "w1")
		if err != nil {
			return nil, err
		}
		twin.(*corev1.Node).Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		w.grains["w1"].Set("kubernetes_node", "w1")
		return true, w.api.Tracker().Update(nodes, twin, "")
	}
	return true, nil
}

func (w *world) env() *step.Env {
	return &step.Env{Node: "w1", Minions: w, Shared: step.Sharing(&client.Client{Typed: w.api, Minions: w})}
}

func (w *world) rename(t *testing.T, matching planning.Pattern) error {
	_, err := (&Node{Renaming: Renaming{Matching: matching}}).Do(t.Context(), w.env())
	return err
}

func (w *world) writes() []clienttesting.Action {
	return slices.DeleteFunc(w.api.Actions(), func(a clienttesting.Action) bool { return a.GetVerb() == "get" || a.GetVerb() == "list" })
}

func TestARenameThatIsCutOffAnywhereCanBeFinished(t *testing.T) {
	for patience, finished := 0, false; !finished; patience++ {
		w := newWorld()
		w.patience = patience
		if err := w.rename(t, "old"); err == nil {
			finished = true
		} else {
			require.ErrorIs(t, err, errCrash)
		}
		w.patience = -1
		require.NoError(t, w.rename(t, "old"))

		left, err := w.api.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		require.Len(t, left.Items, 1, patience)
		assert.Equal(t, map[string]string{corev1.LabelHostname: "w1", "tier": "front"}, left.Items[0].Labels)
		assert.Equal(t, oldNode().Annotations, left.Items[0].Annotations)
		assert.Equal(t, oldNode().Spec, left.Items[0].Spec)
		assert.Equal(t, oldNode().Status.Allocatable, left.Items[0].Status.Allocatable)

		writes := w.writes()
		deletion := slices.IndexFunc(writes, func(a clienttesting.Action) bool { return a.Matches("delete", "nodes") })
		assert.EqualValues(t, "first", *writes[deletion].(clienttesting.DeleteAction).GetDeleteOptions().Preconditions.UID)
		assert.True(t, slices.ContainsFunc(writes[deletion:], func(a clienttesting.Action) bool { return a.Matches("patch", "nodes") }))
	}
}

func TestANodeWithAnotherKindOfNameIsLeftAlone(t *testing.T) {
	w := newWorld()
	require.NoError(t, w.rename(t, "ol"))
	assert.Empty(t, w.writes())
}

func TestRefusalsChangeNothing(t *testing.T) {
	pinned := func(key string) *corev1.PersistentVolume {
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{"old"}}}}
		return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: key}, Spec: corev1.PersistentVolumeSpec{
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}}}
	}
	twins, unfit, liar := newWorld(), newWorld(), newWorld()
	twins.grains["w2"].Set("nodename", "w1")
	unfit.grains["w1"].Set("nodename", "w_1")
	liar.asksFor = "w2"
	for want, w := range map[string]*world{
		"w1 and w2 both have the hostname w1":        twins,
		`its hostname "w_1" cannot name a Node`:      unfit,
		"that is not that of the Node w1":            liar,
		"another Node has that name":                 newWorld(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1"}}),
		"after a rename: kubernetes.io/hostname;":    newWorld(pinned(corev1.LabelHostname)),
		"after a rename: example.org/node;":          newWorld(pinned("example.org/node")),
		"still runs the pod shop/db; drain it first": newWorld(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}),
	} {
		require.ErrorContains(t, w.rename(t, ".*"), want)
		assert.Empty(t, w.writes(), want)
	}
}

func TestANodeThatHasTakenTheOldNameIsNotDeleted(t *testing.T) {
	twin := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1", Annotations: map[string]string{oldNameMark: "old", oldUIDMark: "an earlier one"}}}
	w := newWorld(twin)
	w.grains["w1"].Set("kubernetes_node", "w1")
	require.ErrorContains(t, w.rename(t, "old"), "something else has registered a Node old")
	assert.Empty(t, w.writes())
}

func TestTheNodeOfAnotherMinionIsNotTakenForTheOldOne(t *testing.T) {
	w := newWorld(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1", Annotations: map[string]string{oldNameMark: "old", oldUIDMark: "first"}}})
	w.grains["w1"].Set("kubernetes_node", "w1")
	w.grains["w2"].Set("kubernetes_node", "old")
	require.ErrorContains(t, w.rename(t, "old"), "which is the Node of w2")
	assert.Empty(t, w.writes())
}

func TestAPodRangeThatWasHandedOutAgainIsReported(t *testing.T) {
	w := newWorld(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w3"}, Spec: oldNode().Spec})
	require.ErrorContains(t, w.rename(t, "old"), "the Node w3 was given 10.0.1.0/24")
}

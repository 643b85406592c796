package rbac_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/kubernetes/typed/rbac/v1/fake"
	clienttesting "k8s.io/client-go/testing"

	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/rbac"
)

const (
	role    = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\n"
	binding = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\n"

	readPods  = "metadata: {name: audit}\nrules: [{apiGroups: [''], resources: [pods], verbs: [get]}]\n"
	readNodes = "metadata: {name: audit}\nrules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]\n"
	toAudit   = "metadata: {name: audit}\nroleRef: {kind: ClusterRole, name: audit}\n"
)

func read(manifest string) (*rbac.Policy, error) {
	return rbac.Read(fstest.MapFS{"rbac.yaml": {Data: []byte(manifest)}}, value.NewList("salt://rbac.yaml"))
}

func policy(t *testing.T, manifest string) *rbac.Policy {
	t.Helper()
	p, err := read(manifest)
	require.NoError(t, err)
	return p
}

func clusterWith(t *testing.T, manifest string) *fake.FakeRbacV1 {
	t.Helper()
	client := &fake.FakeRbacV1{Fake: &clienttesting.Fake{}}
	client.AddReactor("*", "*", clienttesting.ObjectReaction(clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())))
	_, err := policy(t, manifest).Apply(client)
	require.NoError(t, err)
	client.ClearActions()
	return client
}

func assertOnlyRead(t *testing.T, client *fake.FakeRbacV1) {
	t.Helper()
	for _, action := range client.Actions() {
		assert.Equal(t, "get", action.GetVerb())
	}
}

func TestApplyAddsAndKeeps(t *testing.T) {
	client := clusterWith(t, role+readPods+binding+toAudit+"subjects: [{kind: Group, name: old}]\n")
	wanted := policy(t, role+readNodes+role+"metadata: {name: new}\n"+binding+toAudit+"subjects: [{kind: Group, name: new}]\n")
	changes := []string{"add to the cluster role audit", "create the cluster role new", "add to the cluster role binding audit"}

	outcome, err := wanted.Plan(client)
	require.NoError(t, err)
	assert.Equal(t, changes, outcome.Changed)
	assertOnlyRead(t, client)

	outcome, err = wanted.Apply(client)
	require.NoError(t, err)
	assert.Equal(t, changes, outcome.Changed)
	stored, err := client.ClusterRoles().Get(t.Context(), "audit", metav1.GetOptions{})
	require.NoError(t, err)
	require.Len(t, stored.Rules, 2)
	assert.Equal(t, "pods nodes", stored.Rules[0].Resources[0]+" "+stored.Rules[1].Resources[0])
	bound, err := client.ClusterRoleBindings().Get(t.Context(), "audit", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, []rbacv1.Subject{{Kind: "Group", APIGroup: rbacv1.GroupName, Name: "old"}, {Kind: "Group", APIGroup: rbacv1.GroupName, Name: "new"}}, bound.Subjects)

	outcome, err = wanted.Apply(client)
	require.NoError(t, err)
	assert.Zero(t, outcome)
}

func TestApplyRefusesToTakeAway(t *testing.T) {
	for manifest, want := range map[string]string{
		role + "metadata: {name: view}\n":                                               "the cluster role view gathers its rules from others",
		binding + "metadata: {name: audit}\nroleRef: {kind: ClusterRole, name: view}\n": "the cluster role binding audit grants another role than view",
	} {
		client := clusterWith(t, role+"metadata: {name: view}\naggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}\n"+binding+toAudit)
		_, err := policy(t, role+readPods+manifest).Apply(client)
		assert.ErrorContains(t, err, want)
		assertOnlyRead(t, client)
	}
}

func TestApplyLeavesWhatHasOptedOut(t *testing.T) {
	client := clusterWith(t, role+"metadata: {name: audit, annotations: {rbac.authorization.kubernetes.io/autoupdate: 'false'}}\n")
	outcome, err := policy(t, role+readPods).Apply(client)
	require.NoError(t, err)
	assert.Equal(t, rbac.Outcome{Protected: []string{"cluster role audit"}}, outcome)
	assertOnlyRead(t, client)
}

func TestReadTakesAFileAsItIsSaved(t *testing.T) {
	clean := role + readPods + binding + toAudit
	assert.Equal(t, policy(t, clean), policy(t, "\ufeff"+strings.ReplaceAll("# für alle\n\n"+clean+"---\n\n", "\n", "\r\n")))
}

func TestReadNamesWhatIsWrong(t *testing.T) {
	for manifest, want := range map[string]string{
		role + readPods + "---\napiVersion: v1\nkind: Secret\n": `salt://rbac.yaml: document 2: it is a "Secret" of "v1"`,
		role + "rules: []\n": "metadata.name is missing",
		role + "metadata: {name: a}\nrules: [{resourceName: [a]}]\n": `unknown field "resourceName"`,
		"kind: [": "document 1",
	} {
		_, err := read(manifest)
		assert.ErrorContains(t, err, want)
	}
	for listed, want := range map[any]string{
		"salt://rbac.yaml":                "it must be a list",
		value.NewList("/etc/rbac.yaml"):   "is not a file of the state tree",
		value.NewList("salt://none.yaml"): "salt://none.yaml: open",
	} {
		_, err := rbac.Read(fstest.MapFS{}, listed)
		assert.ErrorContains(t, err, want)
	}
}

// Package rbac gives a cluster the cluster roles and bindings that a release lists. It never takes a right away.
package rbac

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// Policy is cluster roles and their bindings.
type Policy struct {
	roles    []*rbacv1.ClusterRole
	bindings []*rbacv1.ClusterRoleBinding
}

// Read returns the policy in the manifests of a release's pillar "rbac".
func Read(states fs.FS, listed any) (*Policy, error) {
	sources, isList := value.Items(listed)
	if !isList && listed != nil {
		return nil, errors.New("it must be a list, such as [salt://rbac/auditors.yaml]")
	}
	policy := &Policy{}
	for _, item := range sources {
		file, inTree := strings.CutPrefix(value.Str(item), "salt://")
		if !inTree {
			return nil, fmt.Errorf("%.100s is not a file of the state tree, such as salt://rbac/auditors.yaml", value.Repr(item))
		}
		manifest, err := fs.ReadFile(states, file)
		if err == nil {
			err = policy.addManifest(source.Text(manifest))
		}
		if err != nil {
			return nil, fmt.Errorf("salt://%s: %w", file, err)
		}
	}
	return policy, nil
}

func (p *Policy) addManifest(text string) error {
	documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = p.add(document)
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", number, err)
		}
	}
}

func (p *Policy) add(document []byte) error {
	var head *metav1.PartialObjectMetadata
	if err := yaml.Unmarshal(document, &head); err != nil || head == nil {
		return err
	}
	switch {
	case head.APIVersion != rbacv1.SchemeGroupVersion.String() || head.Kind != "ClusterRole" && head.Kind != "ClusterRoleBinding":
		return fmt.Errorf("it is a %q of %q, not a ClusterRole or ClusterRoleBinding of %s; anything else belongs in an add-on", head.Kind, head.APIVersion, rbacv1.SchemeGroupVersion)
	case head.Name == "":
		return errors.New("metadata.name is missing")
	case head.Kind == "ClusterRole":
		role := &rbacv1.ClusterRole{}
		p.roles = append(p.roles, role)
		// A misspelt resourceNames would grant the right on everything.
		return yaml.UnmarshalStrict(document, role)
	}
	binding := &rbacv1.ClusterRoleBinding{}
	p.bindings = append(p.bindings, binding)
	err := yaml.UnmarshalStrict(document, binding)
	fillInGroups(binding)
	return err
}

// fillInGroups does as the API server does, so that a binding equals its stored self.
func fillInGroups(binding *rbacv1.ClusterRoleBinding) {
	binding.RoleRef.APIGroup = cmp.Or(binding.RoleRef.APIGroup, rbacv1.GroupName)
	for i, subject := range binding.Subjects {
		if subject.Kind != rbacv1.ServiceAccountKind {
			binding.Subjects[i].APIGroup = cmp.Or(subject.APIGroup, rbacv1.GroupName)
		}
	}
}

package addons

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"orch/internal/kubernetes/addon"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/source"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/orchestrate"
)

// manifest reads an add-on's source. One outside the state tree is read by a control-plane node, as a state would.
func manifest(ctx context.Context, env *step.Env, a addon.Addon) ([]byte, error) {
	if file, inTree := a.File(); inTree {
		return fs.ReadFile(env.Tree, file)
	}
	nodes := env.Minions.Nodes()
	at := slices.IndexFunc(nodes, func(node orchestrate.Node) bool { return client.IsControlPlane(node) && node.Connected })
	if at < 0 {
		return nil, errors.New("no control-plane node is connected to read its manifest")
	}
	function, keywords := "file.read", value.NewDict("path", strings.TrimPrefix(a.Source, "file://"))
	if strings.HasPrefix(a.Source, "http://") || strings.HasPrefix(a.Source, "https://") {
		if a.SHA256 == "" {
			return nil, errors.New("its source is a URL, so the pillar must give its sha256")
		}
		function, keywords = "http.query", value.NewDict("url", a.Source)
	}
	// It may hold Secrets.
	returned, err := env.Minions.CallSealed(ctx, nodes[at].ID, function, keywords)
	if err != nil {
		return nil, fmt.Errorf("its source cannot be read: %w; to see why, try that function with `orchctl exec`", err)
	}
	if response, isResponse := returned.(*value.Dict); isResponse {
		returned = response.At("body")
	}
	return verified(value.Str(returned), a.SHA256)
}

// verified returns a manifest that a minion has read, unless it differs from sum. A minion masks its secrets in whatever it returns.
func verified(text, sum string) ([]byte, error) {
	manifest := []byte(text)
	switch {
	case sum == tree.Sum(manifest) || sum == addon.Sum(manifest):
	case strings.Contains(text, secret.Masked):
		return nil, errors.New("its manifest seems to hold a secret of the pillar, which a minion does not hand out; move it into the state tree, or if it only has a row of stars, give its sha256")
	case sum != "":
		return nil, fmt.Errorf("its manifest has the sha256 %s, and should have %s", tree.Sum(manifest), sum)
	}
	return manifest, nil
}

// parse returns a manifest's objects in the order to apply them: first those that others live in or are made from.
func parse(manifest []byte) ([]*unstructured.Unstructured, error) {
	var foundations, rest []*unstructured.Unstructured
	take := func(item runtime.Object) error {
		object := item.(*unstructured.Unstructured)
		switch kind := object.GetKind(); {
		case object.GetAPIVersion() == "" || kind == "" || object.GetName() == "":
			return errors.New("an object needs apiVersion, kind and metadata.name")
		case kind == "Namespace" || kind == "CustomResourceDefinition":
			foundations = append(foundations, object)
		default:
			rest = append(rest, object)
		}
		return nil
	}
	documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(source.Text(manifest))))
	for number := 1; ; number++ {
		text, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		document := &unstructured.Unstructured{}
		if err == nil {
			err = yaml.Unmarshal(text, &document.Object)
		}
		if err == nil && document.IsList() {
			err = document.EachListItem(take)
		} else if err == nil && len(document.Object) > 0 {
			err = take(document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d of its manifest: %w", number, err)
		}
	}
	if len(foundations)+len(rest) == 0 {
		return nil, errors.New("its manifest holds no object")
	}
	return append(foundations, rest...), nil
}

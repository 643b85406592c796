//go:build lab && k8s

package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// preload gives nodes both versions' images, as if the shipped states had imported them.
// Importing them on each node costs more than the rest of building a cluster.
func (c cluster) preload(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		// Layers never change, so nodes can share them. The databases do.
		const script = `cp -al "$0/." "$1" && cd "$0" && find . -name '*.db' -exec cp --remove-destination {} "$1/{}" ';'`
		_, err := output(exec.CommandContext(t.Context(), "bash", "-c", script, c.importedImages(t), c.path("nodes", name, "var", "lib")))
		require.NoError(t, err)
	}
}

// importedImages returns a part of /var/lib, which the first call on a machine has a node make.
func (c cluster) importedImages(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(Cache(), "kubernetes-build", "imported-"+c.before+"-"+c.after)
	archives := assets + "{" + c.before + "," + c.after + "}/*.tar"
	if c.after == latestVersion {
		dir += "-flannel-" + oldFlannel + "-" + newFlannel
		archives += " " + companions + "flannel-{" + oldFlannel + "," + newFlannel + "}/node.tar"
	}
	lock := flock.New(dir + ".lock")
	require.NoError(t, lock.Lock())
	defer lock.Close()
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	l := Start(t, "importer")
	node := l.Node("importer")
	node.Install(t, "containerd")
	node.Sh(t, `
		mkdir -p /var/made/orch-images
		for archive in `+archives+`; do
			ctr --namespace k8s.io images import "$archive"
			touch "/var/made/orch-images/$(sha256sum <"$archive" | cut -c-64).imported"
		done
		systemctl stop containerd
		mv /var/lib/containerd /var/made`)
	require.NoError(t, os.Rename(l.path("nodes", "importer", "var", "made"), dir))
	return dir
}

//go:build lab && k8s

package lab

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	assets     = "/lab/assets/kubernetes/"
	oldVersion = "1.33.4"
	newVersion = "1.34.3"
)

// clusterPillar has what any cluster in the lab needs: no image can be pulled, the disk and the
// conntrack table are the host's, and root cannot lower an OOM score.
const clusterPillar = `
release: v1
releases:
  v1:
    kubernetes: ` + oldVersion + `
    addons: &addons
      web: {source: salt://addons/web.yaml, version: '1.0'}
  v2:
    kubernetes: ` + newVersion + `
    addons: *addons
linux:
  swap: false
  packages: {lab-one: installed}
containerd:
  cri: {restrict_oom_score_adj: true}
kubernetes:
  pod_network: bridge
  kubelet:
    evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
    imageGCHighThresholdPercent: 100
  kube_proxy:
    conntrack: {maxPerCore: 0}
`

// webAddon spreads two replicas over the workers. Each goes on serving for a moment after it has left its Service.
const webAddon = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
      containers:
        - name: web
          image: lab.invalid/busybox:1
          command: [sh, -c, 'trap exit TERM; hostname >/tmp/index.html; httpd -f -h /tmp -p 8080 & wait']
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2, timeoutSeconds: 10}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: default}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
`

// cluster is a fleet that is to become a Kubernetes cluster. A node's first letter gives its role.
type cluster struct {
	*Fleet
	// before and after are the versions of Kubernetes in the releases v1 and v2.
	before, after string
}

// startCluster is startBareCluster with nodes that already have the images.
func startCluster(t *testing.T, nodes string, extra func(cluster) map[string]string) cluster {
	t.Helper()
	c := startBareCluster(t, nodes, extra)
	c.preload(t, strings.Fields(nodes)...)
	return c
}

// startBareCluster enrols bare nodes and writes the pillar, with each extra file for the nodes that its key matches.
func startBareCluster(t *testing.T, nodes string, extra func(cluster) map[string]string) cluster {
	t.Helper()
	c := cluster{StartFleet(t), oldVersion, newVersion}
	c.prepareNodes(t, nodes, extra)
	return c
}

// build runs one of the scripts that fill /lab/assets.
func (c cluster) build(t *testing.T, script string, versions ...string) {
	t.Helper()
	_, err := output(exec.CommandContext(t.Context(), "bash", append([]string{c.path("scripts", script), c.dir}, versions...)...))
	require.NoError(t, err)
}

func (c cluster) prepareNodes(t *testing.T, nodes string, extra func(cluster) map[string]string) {
	t.Helper()
	c.build(t, "kubernetes.sh", c.before, c.after)
	c.enrolBare(t, strings.Fields(nodes)...)

	c.State(t, "addons/web.yaml", webAddon)
	c.Pillar(t, "cluster.sls", clusterPillar+c.images(t))
	c.Pillar(t, "top.sls", "base:\n  'E@.*': [cluster]\n")
	extras := extra(c)
	for _, target := range slices.Sorted(maps.Keys(extras)) {
		c.setPillarOf(t, target, extras[target])
	}
}

// images is the end of clusterPillar, with the archives of both versions.
func (c cluster) images(t *testing.T) string {
	t.Helper()
	images := "  images:\n"
	for _, version := range []string{c.before, c.after} {
		images += fmt.Sprintf("    %s:\n      - {%s}\n      - {%s, roles: [master, etcd]}\n",
			version, c.download(t, assets+version+"/node.tar"), c.download(t, assets+version+"/master.tar"))
	}
	return images
}

// installCluster builds a cluster at release v1 from files, with more pillar for every node.
func installCluster(t *testing.T, nodes string, pillar ...string) cluster {
	t.Helper()
	c := startCluster(t, nodes, func(c cluster) map[string]string { return map[string]string{"*": c.fromFiles(t)} })
	for _, text := range pillar {
		c.setPillar(t, text)
	}
	c.Master.Run(t, "orchctl", "run", "install", "--yes")
	return c
}

// setPillar lays text over the pillar of every node.
func (c cluster) setPillar(t *testing.T, text string) {
	t.Helper()
	c.setPillarOf(t, "*", text)
}

// setPillarOf lays text over the pillar of the nodes that match target.
func (c cluster) setPillarOf(t *testing.T, target, text string) {
	t.Helper()
	name := "layer" + c.Master.Sh(t, "wc -l </srv/orch/pillar/top.sls")
	c.Pillar(t, name+".sls", text)
	// The keys of a top file must differ, and no node has the layer's name.
	top := c.Master.Run(t, "cat", "/srv/orch/pillar/top.sls")
	c.Pillar(t, "top.sls", fmt.Sprintf("%s\n  '(%s) or L@%s': [%s]\n", top, target, name, name))
}

// kubectl runs kubectl as the cluster's admin on m1, again and again until it succeeds. args is read by a shell.
func (c cluster) kubectl(t *testing.T, args string) string {
	t.Helper()
	return c.Node("m1").Await(t, 3*time.Minute, "export KUBECONFIG=/etc/kubernetes/admin.conf; kubectl "+args)
}

func (c cluster) enrol(t *testing.T, names ...string) {
	t.Helper()
	c.enrolBare(t, names...)
	c.preload(t, names...)
}

func (c cluster) enrolBare(t *testing.T, names ...string) {
	t.Helper()
	require.NoError(t, c.Add(t.Context(), names...))
	for _, name := range names {
		c.Join(t, name, map[byte]string{'m': "master", 'w': "pool", 'e': "etcd", 'd': "builder"}[name[0]])
	}
}

// download is the pillar that names one of the lab's files.
func (c cluster) download(t *testing.T, path string) string {
	t.Helper()
	return "source: " + path + ", sha256: '" + c.Master.Sh(t, "cat "+path+".sha256 || sha256sum "+path)[:64] + "'"
}

// fromRepository signs each version's packages with a new key, and returns the pillar that names both.
func (c cluster) fromRepository(t *testing.T) string {
	t.Helper()
	c.Master.Install(t, "apt-utils", "gnupg")
	c.Master.Sh(t, `
		gpg --batch --passphrase '' --quick-generate-key lab ed25519
		gpg --export --armor >/srv/orch/states/kubernetes.asc
		for version in `+oldVersion+` `+newVersion+`; do
			mkdir /lab/share/v${version%.*} && cd /lab/share/v${version%.*}
			ln -s `+assets+`$version/*.deb . && cp `+assets+`$version/Packages .
			apt-ftparchive release . | gpg --clearsign >/root/InRelease && mv /root/InRelease .
		done`)
	return "kubernetes: {repository: {url: 'file:/lab/share/v{minor}/', key: 'salt://kubernetes.asc'}}"
}

func (c cluster) fromFiles(t *testing.T) string {
	t.Helper()
	text := "kubernetes:\n  files:\n"
	for _, version := range []string{c.before, c.after} {
		text += "    " + version + ":\n"
		for _, program := range []string{"kubeadm", "kubelet", "kubectl"} {
			text += fmt.Sprintf("      %s: {%s}\n", program, c.download(t, assets+version+"/"+program))
		}
	}
	return text
}

// serves checks that the nodes are Ready at the old version, and that a pod reaches both replicas through the Service's name.
func (c cluster) serves(t *testing.T, nodes string) {
	t.Helper()
	c.servesAt(t, c.before, nodes)
}

func (c cluster) servesAt(t *testing.T, version, nodes string) {
	t.Helper()
	want := ""
	for name := range strings.FieldsSeq(nodes) {
		want += name + " Ready v" + version + "\n"
	}
	assert.Equal(t, strings.TrimSpace(want), c.kubectl(t, `get nodes --no-headers | awk '{print $1, $2, $5}'`))
	c.kubectl(t, "rollout status deployment/web --timeout 30s")
	c.kubectl(t, `exec deployment/web -- timeout 20 sh -ec \
		'for i in $(seq 30); do wget -qO- http://web.default.svc.cluster.local; done' | sort -u | grep -c ^web- | grep -x 2`)
}

// processes identifies the services and containers that run on a node, so that any restart shows.
func (c cluster) processes(t *testing.T, name string) string {
	t.Helper()
	return c.Node(name).Sh(t, `ps -o pid=,lstart=,comm= -C kubelet,containerd,haproxy,kube-apiserver,etcd,kube-proxy,orch-minion`)
}

package probe

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/conc/pool"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

const (
	nodesAtOnce = 32
	// Each look is a job.
	reachInterval = 3 * time.Second
)

//go:embed reach.sh
var reachScript string

// Network is the step kube.probe_network. A pod on each node of the run must reach one on another node, and look up a Service.
type Network struct {
	plan.OnMaster
	Timeout time.Duration `arg:"timeout" default:"10m"`
}

// Conduct implements step.Operation.
func (args *Network) Conduct() plan.Conduct { return plan.Conduct{Timeout: args.Timeout, Looks: true} }

// host is a node with a pod of ours.
type host struct {
	minion  string
	node    *corev1.Node
	address string
	// onlyPeer is set for one outside the run, which is there to be reached.
	onlyPeer bool
}

// Do implements step.Operation.
func (*Network) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	hosts, err := hostsOf(ctx, env)
	if err != nil || len(hosts) == 0 {
		return step.Result{}, err
	}
	return step.Result{}, prove(ctx, env, hosts)
}

// Cluster is that step for every node that is connected and Ready, whichever the run has selected.
func Cluster(ctx context.Context, env *step.Env) error {
	var hosts []host
	for _, minion := range env.Minions.Nodes() {
		if !minion.Connected || slices.Contains(env.Skipped, minion.ID) {
			continue
		}
		node, err := client.Of(env).Node(ctx, minion.ID)
		if err != nil && !errors.Is(err, client.ErrNoNode) {
			return fmt.Errorf("%s: %w", minion.ID, err)
		} else if err == nil && client.IsReady(node) {
			hosts = append(hosts, host{minion: minion.ID, node: node})
		}
	}
	if len(hosts) == 0 {
		return errors.New("no Node is Ready")
	}
	return prove(ctx, env, hosts)
}

func prove(ctx context.Context, env *step.Env, hosts []host) error {
	server, query, err := lookup(ctx, env)
	if err != nil {
		return err
	}
	for _, h := range hosts {
		defer remove(env, h.node)
	}
	err = forEach(hosts, func(i int) (err error) {
		hosts[i].address, err = start(ctx, env, hosts[i].node)
		return err
	})
	if err != nil {
		return err
	}
	started := slices.DeleteFunc(slices.Clone(hosts), func(h host) bool { return h.address == "" })
	return forEach(started, func(i int) error {
		variables := value.NewDict("POD", started[i].address, "PEER", "", "DNS", server, "QUERY", query, "LC_ALL", "C")
		if len(started) > 1 {
			variables.Set("PEER", started[(i+1)%len(started)].address)
		}
		return started[i].reach(ctx, env, variables)
	})
}

func forEach(hosts []host, work func(int) error) error {
	group := pool.New().WithMaxGoroutines(nodesAtOnce).WithErrors()
	for i := range hosts {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

// hostsOf returns the run's nodes that have a Node. A single one is given a peer from outside the run.
func hostsOf(ctx context.Context, env *step.Env) (hosts []host, _ error) {
	var outside []string
	for _, frozen := range env.Run.Nodes {
		if frozen.Spared || slices.Contains(env.Skipped, frozen.Id) {
			outside = append(outside, frozen.Id)
		} else if minion, err := client.Of(env).Minion(frozen.Id); err == nil && client.ClaimedName(minion) != "" {
			node, err := client.Of(env).Node(ctx, frozen.Id)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", frozen.Id, err)
			}
			hosts = append(hosts, host{minion: frozen.Id, node: node})
		}
	}
	for i := 0; len(hosts) == 1 && i < len(outside); i++ {
		if node, err := client.Of(env).Node(ctx, outside[i]); err == nil && client.IsReady(node) {
			hosts = append(hosts, host{minion: outside[i], node: node, onlyPeer: true})
		}
	}
	return hosts, nil
}

// lookup returns the cluster's DNS server, or "" if it has none, and a query for the Service kubernetes as a format for printf.
func lookup(ctx context.Context, env *step.Env) (server, query string, err error) {
	service, err := client.Of(env).Typed.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		env.Say("there is no Service kube-dns, so no name is looked up")
		return "", "", nil
	} else if err != nil {
		return "", "", err
	}
	domain, err := serviceDomain(ctx, env)
	if err != nil {
		return "", "", err
	}
	const header, typeAndClass = "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00", "\x00\x01\x00\x01"
	packet := []byte(header)
	for word := range strings.SplitSeq("kubernetes.default.svc."+cmp.Or(domain, "cluster.local")+".", ".") {
		packet = append(append(packet, byte(len(word))), word...)
	}
	for _, b := range append(packet, typeAndClass...) {
		query += fmt.Sprintf(`\x%02x`, b)
	}
	return service.Spec.ClusterIP, query, nil
}

func serviceDomain(ctx context.Context, env *step.Env) (string, error) {
	var cluster struct{ Networking struct{ DNSDomain string } }
	found, err := client.Of(env).Typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubeadm-config", metav1.GetOptions{})
	if err == nil {
		err = yaml.Unmarshal([]byte(found.Data["ClusterConfiguration"]), &cluster)
	}
	if err != nil {
		return "", fmt.Errorf("the ConfigMap kube-system/kubeadm-config: %w", err)
	}
	return cluster.Networking.DNSDomain, nil
}

func (h host) reach(ctx context.Context, env *step.Env, variables *value.Dict) error {
	if h.onlyPeer {
		return nil
	}
	// A pod's address is what its node says, and goes into another node's shell.
	for _, name := range []string{"POD", "PEER", "DNS"} {
		if text := value.Str(variables.At(name)); text != "" {
			if address, _ := netip.ParseAddr(text); !address.Is4() {
				return fmt.Errorf("%.60q is no IPv4 address", text)
			}
		}
	}
	var pause time.Duration
	return env.Await(ctx, func() (string, error) {
		time.Sleep(pause)
		pause = reachInterval
		said, err := env.Minions.Call(ctx, h.minion, "cmd.run_stdout", value.NewDict(
			"cmd", "bash -s", "stdin", reachScript, "stdin_raw_newlines", true, "env", variables))
		if errors.Is(err, step.ErrSilent) {
			return err.Error(), ctx.Err()
		} else if err != nil || said == "" {
			return "", err
		}
		return fmt.Sprintf("a pod on %s %.200s", h.minion, value.Str(said)), nil
	})
}

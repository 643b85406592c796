package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"orch/internal/daemon/certificate"
	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/internal/view/document"
	"orch/proto"
)

func newKubeconfigCommand(c *ctl) *cobra.Command {
	var cluster string
	command := leaf("kubeconfig FILE", "Write a kubeconfig that makes you a Kubernetes cluster's admin for an hour", 1, 1, func(ctx context.Context, words []string) error {
		return c.writeKubeconfig(ctx, words[0], cluster)
	})
	command.Example = "  orchctl kubeconfig ~/.kube/orch && kubectl --kubeconfig ~/.kube/orch get nodes"
	command.Flags().StringVar(&cluster, "cluster", "", "the `cluster`, if there are several")
	return command
}

// controlPlane returns the connected nodes of a cluster that have an API server.
func (c *ctl) controlPlane(ctx context.Context, cluster string) ([]*proto.NodeInfo, error) {
	found, err := calls.NodesList.Ask(ctx, c.call, &proto.NodesRequest{Target: "G@roles:master and G@kubernetes_api:*", AllGrains: true})
	if err != nil {
		return nil, err
	}
	clusters := map[string]bool{}
	for _, node := range found.Nodes {
		clusters[node.Key.Cluster] = true
	}
	if cluster == "" && len(clusters) > 1 {
		return nil, fmt.Errorf("name one of %s with --cluster", strings.Join(slices.Sorted(maps.Keys(clusters)), ", "))
	}
	nodes := slices.DeleteFunc(found.Nodes, func(node *proto.NodeInfo) bool {
		return !node.Connected || cluster != "" && node.Key.Cluster != cluster
	})
	if len(nodes) == 0 {
		return nil, errors.New("no control-plane node of the cluster is connected; `orchctl nodes master` lists them")
	}
	return nodes, nil
}

// writeKubeconfig makes the key here, so that only its public half is sent or stored.
func (c *ctl) writeKubeconfig(ctx context.Context, file, cluster string) error {
	nodes, err := c.controlPlane(ctx, cluster)
	if err != nil {
		return err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	private, err := certificate.KeyPEM(key)
	if err != nil {
		return err
	}
	var faults []error
	for _, node := range nodes {
		signed, err := c.signKubernetesAdmin(ctx, node.Key.Id, &key.PublicKey)
		if err != nil {
			faults = append(faults, err)
			continue
		}
		address := value.Str(wire.DecodeDict(node.Grains).At("kubernetes_api"))
		text, err := value.JSON(kubeconfig(node.Key.Cluster, address, signed, private))
		if err == nil {
			err = renameio.WriteFile(file, append(text, '\n'), 0o600, renameio.WithStaticPermissions(0o600))
		}
		if err != nil {
			return err
		}
		return c.result(value.NewDict("file", file, "server", "https://"+address), "Wrote %s, for https://%s. It lasts an hour.", file, display.Text(address))
	}
	return errors.Join(faults...)
}

func (c *ctl) signKubernetesAdmin(ctx context.Context, node string, key *ecdsa.PublicKey) (signed *value.Dict, _ error) {
	public, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return nil, err
	}
	call, err := wire.NewCall("x509.sign_kubernetes_admin", nil, value.NewDict("public_key", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))))
	if err != nil {
		return nil, err
	}
	started, err := calls.JobsStart.Ask(ctx, c.call, &proto.JobRequest{IdempotencyKey: rand.Text(), Target: "L@" + node, Call: call, TimeoutMs: time.Minute.Milliseconds()})
	if err != nil {
		return nil, err
	}
	_, err = client.FollowJob(ctx, c.call, &proto.JobWaitRequest{Job: started.Job, Wait: true}, func(outcome *proto.Outcome) error {
		if outcome.Status == proto.NodeStatus_NODE_STATUS_OK {
			signed, _ = document.Return(outcome).(*value.Dict)
		}
		return nil
	})
	if err == nil && signed == nil {
		err = fmt.Errorf("%s signed no certificate; see why with: orchctl jobs show %s", node, started.Job)
	}
	return signed, err
}

// kubeconfig checks the server by the name "kubernetes", which is in its certificate whatever address it is reached at.
func kubeconfig(cluster, address string, signed *value.Dict, key string) *value.Dict {
	encoded := func(text any) string { return base64.StdEncoding.EncodeToString([]byte(value.Str(text))) }
	named := func(kind string, fields ...any) *value.List {
		return value.NewList(value.NewDict("name", cluster, kind, value.NewDict(fields...)))
	}
	return value.NewDict("apiVersion", "v1", "kind", "Config", "current-context", cluster,
		"clusters", named("cluster", "server", "https://"+address, "tls-server-name", "kubernetes", "certificate-authority-data", encoded(signed.At("ca"))),
		"users", named("user", "client-certificate-data", encoded(signed.At("certificate")), "client-key-data", encoded(key)),
		"contexts", named("context", "cluster", cluster, "user", cluster))
}

package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/orchestrate"
)

// ErrNoNode is the error of a minion that has no Node.
var ErrNoNode = errors.New("it has no Node")

// Minion returns a node of the cluster as the master knows it now.
func (c *Client) Minion(id string) (orchestrate.Node, error) {
	nodes := c.Minions.Nodes()
	if at := slices.IndexFunc(nodes, func(node orchestrate.Node) bool { return node.ID == id }); at >= 0 {
		return nodes[at], nil
	}
	return orchestrate.Node{}, fmt.Errorf("%s is no longer a node of the cluster; `orchctl nodes` lists them", id)
}

// ClaimedName returns the name in a node's kubelet's certificate, as the node last told it, or "".
func ClaimedName(node orchestrate.Node) string {
	name, _ := node.Grains.At("kubernetes_node").(string)
	return name
}

// NodeName returns the name of a minion's Node, also if the minion is dead. It refuses one
// that another minion claims too, so that no node can have another drained or deleted in its place.
func (c *Client) NodeName(minion string) (string, error) {
	own, err := c.Minion(minion)
	if err != nil {
		return "", err
	}
	name := ClaimedName(own)
	if name == "" {
		return "", fmt.Errorf("%w: its minion reports no certificate of a kubelet; join it to the cluster, or update its minion", ErrNoNode)
	}
	for _, other := range c.Minions.Nodes() {
		if other.ID != minion && ClaimedName(other) == name {
			return "", fmt.Errorf("both %s and %s claim the Node %s; if one of them is gone, run `orchctl keys delete` on it", minion, other.ID, name)
		}
	}
	return name, nil
}

// Node returns a minion's Node.
func (c *Client) Node(ctx context.Context, minion string) (*corev1.Node, error) {
	name, err := c.NodeName(minion)
	if err != nil {
		return nil, err
	}
	node, err := c.Typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w: its kubelet's certificate names %s, which the cluster does not have; restart the kubelet to register it", ErrNoNode, name)
	}
	return node, err
}

// IsReady reports whether a Node's condition Ready is true.
func IsReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
	})
}

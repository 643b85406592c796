// Package node works out what this node is to its cluster, for the shipped states.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

const (
	// joiningMarker is there while kubeadm founds or joins.
	joiningMarker = "/etc/kubernetes/orch/joining"
	// upgradeMarker is there from the first change of an upgrade until kubeadm has finished.
	upgradeMarker = "/etc/kubernetes/orch-upgrading"
	kubeletUnit   = "/etc/systemd/system/kubelet.service"
)

// Functions returns the function behind kubernetes/map.jinja.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("kubelet.node", "For kubernetes/map.jinja: return this node's name, address, release and version in its cluster, "+
			"or fail if the states must not touch it.", describe),
	}
}

type describeArgs struct {
	Role     string      `arg:"role,required" doc:"master, pool or etcd."`
	Settings *value.Dict `arg:"kubernetes,required" doc:"The pillar kubernetes, with its defaults."`
	Releases *value.Dict `arg:"releases,required" doc:"The pillar releases, oldest first."`
}

type node struct {
	describeArgs
	env *function.Env
	// published is what it last told the others by the mine.
	published *value.Dict
	// cutOff is set if kubeadm began to join it, and did not finish.
	cutOff bool
	joined bool
	// adopted is set if orch did not build it. It then keeps its own endpoint, runtime and kubelet's unit.
	adopted bool
	// behind is set if kubeadm has yet to take it to version.
	behind                               bool
	name, address, release, version, bin string
}

func describe(ctx context.Context, env *function.Env, args describeArgs) (any, error) {
	if args.Role == "etcd" && slices.Contains(itemsOf(env.Grains.At("roles")), "pool") {
		return nil, errors.New("a dedicated etcd host cannot be in the pool; take one of the two roles away with: orchctl nodes set")
	}
	described, err := packages(value.Str(env.Grains.At("os_family")), value.Str(env.Grains.At("osmajorrelease")))
	if err != nil {
		return nil, err
	}
	n := &node{describeArgs: args, env: env}
	for _, step := range []func(context.Context) error{n.look, n.keepRole, n.pickName, n.pickAddress, n.pickRelease, n.pickVersion, n.findPrograms} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	described.Update(value.NewDict("role", n.Role, "cut_off", n.cutOff, "name", n.name, "joined", n.joined, "published", n.published,
		"adopted", n.adopted, "address", n.address, "release", n.release, "version", n.version, "behind", n.behind,
		"minor", beforeLast(n.version, "."), "bin", n.bin))
	return described, nil
}

func packages(family, major string) (*value.Dict, error) {
	of := func(cniPackage, cniDir string, tools ...string) *value.Dict {
		return value.NewDict("cni_package", cniPackage, "cni_dir", cniDir, "tools", value.ListOf(tools))
	}
	switch family {
	case "Debian":
		return of("containernetworking-plugins", "/usr/lib/cni", "conntrack", "curl", "iproute2", "iptables"), nil
	case "RedHat":
		return of("containernetworking-plugins", "/usr/libexec/cni", "conntrack-tools", "iproute", "iptables"), nil
	case "Suse":
		cniDir := "/usr/libexec/cni"
		if major == "15" {
			cniDir = "/usr/lib/cni"
		}
		return of("cni-plugins", cniDir, "conntrack-tools", "curl", "iproute2", "iptables"), nil
	}
	return nil, fmt.Errorf("the kubernetes states do not know the OS family %s", family)
}

// proofOf returns the file that a node has once it has joined in a role.
func proofOf(role any) string {
	if role == "etcd" {
		return "/etc/kubernetes/manifests/etcd.yaml"
	}
	return "/etc/kubernetes/kubelet.conf"
}

func (n *node) has(ctx context.Context, path string) (bool, error) {
	exists, err := n.env.Call(ctx, "file.file_exists", []any{path}, nil)
	return value.Truthy(exists), err
}

// mine returns what the nodes that match a target have published, by ID.
func (n *node) mine(ctx context.Context, target string) (*value.Dict, error) {
	found, err := n.env.Call(ctx, "mine.get", []any{target, "kubernetes"}, nil)
	return dictOf(found), err
}

func (n *node) look(ctx context.Context) error {
	own, err := n.mine(ctx, "L@"+n.env.ID)
	if err != nil {
		return err
	}
	n.published = dictOf(own.At(n.env.ID))
	n.cutOff, err = n.has(ctx, joiningMarker)
	if err != nil || n.cutOff {
		return err
	}
	n.joined, err = n.has(ctx, proofOf(n.Role))
	if err != nil || !n.joined {
		return err
	}
	ours, err := n.env.Call(ctx, "file.search", []any{kubeletUnit, "Managed by orch"}, value.NewDict("ignore_if_missing", true))
	n.adopted = !value.Truthy(ours)
	return err
}

func (n *node) keepRole(ctx context.Context) error {
	was, known := n.published.Get("role")
	if !known || was == n.Role {
		return nil
	}
	joinedAsThat, err := n.has(ctx, proofOf(was))
	if !joinedAsThat {
		return err
	}
	return fmt.Errorf("this node joined as %s and cannot become %s; give it its role back, or take it out of the cluster and run kubeadm reset",
		value.Str(was), n.Role)
}

// pickName lets a node that has joined keep the name in its kubelet's certificate, which only kube.rename_node changes.
func (n *node) pickName(context.Context) error {
	grains := n.env.Grains
	n.name = cmp.Or(textOf(grains.At("kubernetes_node")), textOf(n.Settings.At("node_name")), strings.ToLower(textOf(grains.At("nodename"))))
	if !regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`).MatchString(n.name) {
		return errors.New("the hostname cannot name a Kubernetes node; set the pillar kubernetes:node_name")
	}
	return nil
}

// pickAddress lets a node keep the address that it joined with, whatever interfaces have come since.
func (n *node) pickAddress(context.Context) error {
	n.address = textOf(n.Settings.At("address"))
	joinedWith := textOf(n.published.At("address"))
	if n.address == "" && n.joined && slices.Contains(itemsOf(n.env.Grains.At("ipv4")), any(joinedWith)) {
		n.address = joinedWith
	}
	if n.address != "" {
		return nil
	}
	subnet, err := netip.ParsePrefix(cmp.Or(textOf(n.Settings.At("node_subnet")), "0.0.0.0/0"))
	if err != nil {
		return fmt.Errorf("the pillar kubernetes:node_subnet: %w", err)
	}
	var usable []string
	internal := regexp.MustCompile(`^(lo|docker|br-|cni)`)
	for name, addresses := range dictOf(n.env.Grains.At("ip4_interfaces")).All() {
		for _, address := range itemsOf(addresses) {
			parsed, _ := netip.ParseAddr(value.Str(address))
			if subnet.Contains(parsed) && !internal.MatchString(value.Str(name)) {
				usable = append(usable, value.Str(address))
			}
		}
	}
	if len(usable) != 1 {
		return fmt.Errorf("this node has %d addresses that Kubernetes could use; choose one with the pillar kubernetes:node_subnet or kubernetes:address",
			len(usable))
	}
	n.address = usable[0]
	return nil
}

// textOf returns "" for what a template takes as false.
func textOf(v any) string {
	if !value.Truthy(v) {
		return ""
	}
	return value.Str(v)
}

func dictOf(v any) *value.Dict {
	dict, _ := v.(*value.Dict)
	return cmp.Or(dict, value.NewDict())
}

func itemsOf(v any) []any {
	items, _ := value.Items(v)
	return items
}

func beforeLast(text, separator string) string {
	return text[:max(0, strings.LastIndex(text, separator))]
}

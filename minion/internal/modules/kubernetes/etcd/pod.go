package etcd

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"orch/minion/internal/disk"
)

// host is where a node keeps kubeadm's files.
type host struct {
	Root string `arg:"kubernetes_dir" default:"/etc/kubernetes" doc:"The folder that holds kubeadm's manifests/."`
}

func (h host) running(name string) string { return filepath.Join(h.Root, "manifests", name+".yaml") }

// stopped is where a manifest waits, out of the kubelet's sight.
func (h host) stopped(name string) string { return filepath.Join(h.Root, "stopped", name+".yaml") }

// pod is the manifest of a static pod. Edits leave the rest of the file as it is.
type pod struct {
	name, path string
	stopped    bool
	document   yaml.Node
	container  *yaml.Node
}

// pod returns a static pod, running or stopped, or nil if the node has none of that name.
func (h host) pod(name string) (*pod, error) {
	for _, path := range []string{h.running(name), h.stopped(name)} {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		p := &pod{name: name, path: path, stopped: path == h.stopped(name)}
		if err := yaml.Unmarshal(text, &p.document); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, root := range p.document.Content {
			for _, container := range field(field(root, "spec"), "containers").Content {
				if field(container, "name").Value == name && len(field(container, "command").Content) > 0 {
					p.container = container
					return p, nil
				}
			}
		}
		return nil, fmt.Errorf("%s has no container %s with a command, as kubeadm writes it", path, name)
	}
	return nil, nil
}

// member returns the node's etcd pod, which it must have.
func (h host) member() (*pod, error) {
	p, err := h.pod("etcd")
	if err != nil {
		return nil, err
	} else if p == nil {
		return nil, fmt.Errorf("this node has no etcd member that runs as a static pod: %s is not there", h.running("etcd"))
	}
	for _, name := range []string{"name", "data-dir", "advertise-client-urls", "initial-advertise-peer-urls"} {
		if p.flag(name) == "" {
			return nil, fmt.Errorf("%s does not give etcd --%s=VALUE, as kubeadm does", p.path, name)
		}
	}
	return p, nil
}

// field returns a value of a mapping, or an empty node.
func field(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if len(pair) == 2 && pair[0].Value == key {
			return pair[1]
		}
	}
	return &yaml.Node{}
}

func (p *pod) image() *yaml.Node { return field(p.container, "image") }

func (p *pod) words() []*yaml.Node {
	return slices.Concat(field(p.container, "command").Content, field(p.container, "args").Content)
}

func (p *pod) flag(name string) (text string) {
	for _, word := range p.words() {
		if given, found := strings.CutPrefix(word.Value, "--"+name+"="); found {
			text = given
		}
	}
	return text
}

func (p *pod) urls(flag string) []string { return strings.Split(p.flag(flag), ",") }

func (p *pod) dropFlag(name string) {
	for _, list := range []*yaml.Node{field(p.container, "command"), field(p.container, "args")} {
		list.Content = slices.DeleteFunc(list.Content, func(word *yaml.Node) bool { return strings.HasPrefix(word.Value, "--"+name+"=") })
	}
}

func (p *pod) setFlag(name, text string) {
	p.dropFlag(name)
	command := field(p.container, "command")
	command.Content = append(command.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "--" + name + "=" + text})
}

func (p *pod) save() error {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(&p.document); err != nil {
		return err
	}
	return disk.Write(p.path, &text, disk.Perms{})
}

// dataDir is the member's data folder, as the node sees it.
func (p *pod) dataDir() (string, error) {
	dir := p.flag("data-dir")
	for _, mount := range field(p.container, "volumeMounts").Content {
		below, err := filepath.Rel(field(mount, "mountPath").Value, dir)
		if err != nil || !filepath.IsLocal(below) {
			continue
		}
		for _, volume := range field(field(p.document.Content[0], "spec"), "volumes").Content {
			if path := field(field(volume, "hostPath"), "path").Value; path != "" && field(volume, "name").Value == field(mount, "name").Value {
				return filepath.Join(path, below), nil
			}
		}
	}
	return "", fmt.Errorf("%s mounts no folder of the node at %s, where etcd has its data", p.path, dir)
}

// processes returns the IDs of the processes that have the pod's command line. The kubelet
// cannot be asked, since it may have no server, and the API is down when this matters.
func (p *pod) processes() (ids []string) {
	words := p.words()
	same := func(given string, word *yaml.Node) bool {
		// The kubelet fills in $(VARIABLE).
		start, _, varies := strings.Cut(word.Value, "$(")
		return given == word.Value || varies && strings.HasPrefix(given, start)
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline") // The pattern is sound.
	for _, path := range paths {
		line, err := os.ReadFile(path)
		if err == nil && slices.EqualFunc(strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00"), words, same) {
			ids = append(ids, filepath.Base(filepath.Dir(path)))
		}
	}
	return ids
}

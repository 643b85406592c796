package grains

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"path"
	"strings"

	"orch/internal/salt/value"
)

// kubernetes says what the node is to a cluster that kubeadm built.
func (d *detector) kubernetes(grains *value.Dict) {
	if name := d.kubeletName(); name != "" {
		grains.Set("kubernetes_node", name)
	}
	manifest := d.text("etc/kubernetes/manifests/kube-apiserver.yaml")
	if address := field(manifest, "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint", ":"); address != "" {
		grains.Set("kubernetes_api", strings.Clone(address))
	}
}

// kubeletName returns the Node that the kubelet's certificate lets it speak for, or "".
func (d *detector) kubeletName() string {
	config := d.text("etc/kubernetes/kubelet.conf")
	text, _ := base64.StdEncoding.DecodeString(field(config, "client-certificate-data", ":")) // What is damaged holds no certificate.
	if file := field(config, "client-certificate", ":"); file != "" {
		if !path.IsAbs(file) {
			file = path.Join("/etc/kubernetes", file)
		}
		text = []byte(d.text(path.Clean(file)[1:]))
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			if name, isNode := strings.CutPrefix(certificate.Subject.CommonName, "system:node:"); isNode {
				return name
			}
		}
	}
	return ""
}

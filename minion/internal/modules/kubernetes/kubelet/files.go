package kubelet

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"orch/internal/daemon/certificate"
	"orch/minion/internal/disk"
)

const (
	kubeconfig         = "/etc/kubernetes/kubelet.conf"
	clientPair         = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	servingCertificate = "/var/lib/kubelet/pki/kubelet.crt"
	bridgeUnit         = "/etc/systemd/system/kubernetes-bridge.service"
	userPrefix         = "system:node:"
)

// renaming finds what holds a Node's name on a node that kubeadm set up. Any part of it may have been done already.
type renaming struct {
	names
	root, pki string
}

// edit is a file's new content.
type edit struct{ file, text string }

func (r renaming) path(file string) string { return filepath.Join(r.root, file) }

// edits returns all that is left to change, but for the kubelet's credentials.
func (r renaming) edits() ([]edit, error) {
	if config, err := os.ReadFile(r.path(kubeconfig)); err != nil {
		return nil, err
	} else if !strings.Contains(string(config), clientPair) {
		return nil, fmt.Errorf("%s must name %s as its client-certificate and client-key, as kubeadm leaves it", kubeconfig, clientPair)
	}
	settings, err := r.settings()
	if err != nil {
		return nil, err
	}
	for _, serving := range [][2]string{{"apiserver", "ca"}, {"etcd/server", "etcd/ca"}, {"etcd/peer", "etcd/ca"}} {
		file := filepath.Join(r.pki, serving[0]+".crt")
		text, err := r.reissue(file, filepath.Join(r.pki, serving[1]))
		if err != nil {
			return nil, fmt.Errorf("%s cannot be signed for the new name: %w", file, err)
		} else if text != "" {
			settings = append(settings, edit{file, text})
		}
	}
	return settings, nil
}

func (r renaming) settings() (edits []edit, err error) {
	const override = `--hostname-override[= ]["']?`
	for _, place := range []struct{ files, before string }{
		{"/var/lib/kubelet/kubeadm-flags.env", override},
		{"/etc/default/kubelet", override},
		{"/etc/sysconfig/kubelet", override},
		{"/etc/systemd/system/kubelet.service", override},
		{"/etc/systemd/system/kubelet.service.d/*.conf", override},
		{kubeconfig, userPrefix},
		{bridgeUnit, `/kubernetes-bridge `},
		// A member keeps its ID and its data, and tells the others its name each time that it starts.
		{"/etc/kubernetes/manifests/etcd.yaml", `--name=|--initial-cluster=(?:\S*,)?`},
	} {
		name := regexp.MustCompile(`(` + place.before + `)` + regexp.QuoteMeta(r.Old) + `([^a-z0-9.-]|$)`)
		files, _ := fs.Glob(os.DirFS(r.root), place.files[1:]) // It fails only on a malformed pattern.
		for _, file := range files {
			text, err := disk.Read(r.path(file))
			if err != nil {
				return nil, err
			} else if name.MatchString(text) {
				edits = append(edits, edit{file, name.ReplaceAllString(text, "${1}"+r.New+"${2}")})
			}
		}
	}
	return edits, nil
}

// reissue returns a serving certificate that has the new name too, or "" if none is needed. Its key and its
// other names stay, so one file changes and no client is turned away.
func (r renaming) reissue(file, ca string) (string, error) {
	served, err := r.readCertificate(file)
	if err != nil || served == nil || slices.Contains(served.DNSNames, r.New) {
		return "", err
	}
	issuer, err := tls.LoadX509KeyPair(r.path(ca+".crt"), r.path(ca+".key"))
	if err != nil {
		return "", err
	}
	served.DNSNames = append(served.DNSNames, r.New)
	if served.Subject.CommonName == r.Old {
		served.Subject.CommonName, served.RawSubject = r.New, nil
	}
	served.SerialNumber, served.SignatureAlgorithm = nil, x509.UnknownSignatureAlgorithm
	der, err := x509.CreateCertificate(rand.Reader, served, issuer.Leaf, served.PublicKey, issuer.PrivateKey)
	return certificate.PEM(der), err
}

// readCertificate returns the first in a file, or nil if there is no such file.
func (r renaming) readCertificate(file string) (*x509.Certificate, error) {
	data, err := os.ReadFile(r.path(file))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(data)
	if block == nil {
		return nil, fmt.Errorf("%s holds no certificate", file)
	}
	return x509.ParseCertificate(block.Bytes)
}

func (r renaming) clientPair() (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(r.path(clientPair), r.path(clientPair))
	if err != nil {
		return pair, fmt.Errorf("the kubelet's credentials, %s: %w", clientPair, err)
	}
	return pair, nil
}

// request asks for a certificate for the key that the kubelet has, so no secret leaves the node or waits on it.
func (r renaming) request() (string, error) {
	pair, err := r.clientPair()
	if err != nil {
		return "", err
	}
	subject := pkix.Name{CommonName: userPrefix + r.New, Organization: []string{"system:nodes"}}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: subject}, pair.PrivateKey)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})), err
}

// credentials pairs the kubelet's key with a certificate, or with the one that it has.
func (r renaming) credentials(signed string) (edit, error) {
	pair, err := r.clientPair()
	if err != nil {
		return edit{}, err
	}
	key, err := certificate.KeyPEM(pair.PrivateKey)
	if err != nil {
		return edit{}, err
	}
	if signed == "" {
		signed = certificate.PEM(pair.Leaf.Raw)
	}
	if pair, err = tls.X509KeyPair([]byte(signed), []byte(key)); err != nil {
		return edit{}, fmt.Errorf("the new certificate does not go with the kubelet's key: %w", err)
	} else if user := pair.Leaf.Subject.CommonName; user != userPrefix+r.New {
		return edit{}, fmt.Errorf("the kubelet needs a certificate for %s, not %q", userPrefix+r.New, user)
	}
	return edit{clientPair, strings.TrimSpace(signed) + "\n" + key}, nil
}

func (r renaming) apply(edits []edit) error {
	// The kubelet signs itself a serving certificate, for name@time, whenever it finds neither that nor its key.
	if served, _ := r.readCertificate(servingCertificate); served != nil && strings.HasPrefix(served.Subject.CommonName, r.Old+"@") {
		key := strings.TrimSuffix(servingCertificate, ".crt") + ".key"
		if err := errors.Join(os.RemoveAll(r.path(key)), os.Remove(r.path(servingCertificate))); err != nil {
			return err
		}
	}
	for _, e := range edits {
		if err := disk.WriteText(r.path(e.file), e.text, 0o600); err != nil {
			return err
		}
	}
	return nil
}

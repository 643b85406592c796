package pki

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/pemfile"
)

type dueArgs struct {
	Days int `arg:"days,required" doc:"How long a certificate must still last."`
}

func kubernetesCertificatesDue(_ context.Context, env *function.Env, args dueArgs) (any, error) {
	folder, due := kubernetesPKI(env), value.NewList()
	for _, group := range []struct{ ca, names string }{
		{"ca", "apiserver apiserver-kubelet-client admin.conf super-admin.conf controller-manager.conf scheduler.conf"},
		{frontProxy, "front-proxy-client"},
		{"etcd/ca", "apiserver-etcd-client etcd-server etcd-peer etcd-healthcheck-client"},
	} {
		ca, err := readSigner(folder, group.ca)
		if err != nil {
			return nil, err
		}
		_, issuer := ca.vouched()
		if ca.key == nil || issuer == nil {
			continue
		}
		for name := range strings.FieldsSeq(group.names) {
			switch leaf, err := readKubeadmCertificate(folder, name); {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil:
				return nil, fmt.Errorf("the certificate %s: %w", name, err)
			case leaf.NotAfter.Before(time.Now().AddDate(0, 0, args.Days)), group.ca == frontProxy && leaf.CheckSignatureFrom(issuer) != nil:
				due.Append(name)
			}
		}
	}
	return due, nil
}

// readKubeadmCertificate takes a name as "kubeadm certs renew" does.
func readKubeadmCertificate(folder, name string) (*x509.Certificate, error) {
	source := filepath.Join(folder, name+".crt")
	if own, isEtcds := strings.CutPrefix(name, "etcd-"); isEtcds {
		source = filepath.Join(folder, "etcd", own+".crt")
	} else if strings.HasSuffix(name, ".conf") {
		config, err := os.ReadFile(filepath.Join(folder, "..", name))
		if err != nil {
			return nil, err
		}
		embedded := regexp.MustCompile(`client-certificate-data: *(\S+)`).FindSubmatch(config)
		if embedded == nil {
			return nil, fs.ErrNotExist
		}
		text, err := base64.StdEncoding.AppendDecode(nil, embedded[1])
		if err != nil {
			return nil, err
		}
		source = string(text)
	}
	blocks, err := pemfile.Load(source, pemfile.IsCertificate)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(blocks[0].Bytes)
}

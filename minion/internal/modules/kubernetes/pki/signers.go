package pki

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"orch/internal/daemon/certificate"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/pemfile"
)

const (
	serviceAccounts, frontProxy = "sa", "front-proxy-ca"
	signerDays                  = 3650
	// restartMarker, beside the folder, says that the control plane has not read the files yet. kubernetes.master.certificates acts on it.
	restartMarker = "orch-restart"
)

func kubernetesPKI(env *function.Env) string {
	folder, _ := env.Grains.At("kubernetes_pki").(string)
	return cmp.Or(folder, "/etc/kubernetes/pki")
}

// signer is a key that every control-plane node must share, and the file of its public half.
type signer struct {
	keyPath, publicPath string
	// key is nil, and public empty, where the file is missing.
	key    crypto.Signer
	public []*pem.Block
}

func readSigner(folder, name string) (s signer, err error) {
	s = signer{keyPath: filepath.Join(folder, name+".key"), publicPath: filepath.Join(folder, name+".crt")}
	if name == serviceAccounts {
		s.publicPath = filepath.Join(folder, name+".pub")
	}
	if s.key, err = pemfile.LoadKey(s.keyPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("%s: %w", s.keyPath, err)
	}
	if s.public, err = pemfile.Load(s.publicPath, func(block *pem.Block) bool { return !pemfile.IsKey(block) }); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("%s: %w", s.publicPath, err)
	}
	return s, nil
}

// vouched reports whether the public file holds the key, or with no key anything, and in which certificate.
func (s signer) vouched() (bool, *x509.Certificate) {
	for _, block := range s.public {
		public, _ := x509.ParsePKIXPublicKey(block.Bytes)
		issued, err := x509.ParseCertificate(block.Bytes)
		if err == nil {
			public = issued.PublicKey
		}
		if s.key == nil || certificate.SameKey(public, s.key.Public()) {
			return true, issued
		}
	}
	return false, nil
}

func (s signer) describe() (*value.Dict, error) {
	vouched, issued := s.vouched()
	described := value.NewDict("key_file", s.keyPath, "public_file", s.publicPath, "key", "", "public", vouched, "expires", "")
	if issued != nil {
		described.Set("expires", issued.NotAfter.UTC().Format(time.RFC3339))
	}
	if s.key == nil {
		return described, nil
	}
	der, err := x509.MarshalPKIXPublicKey(s.key.Public())
	sum := sha256.Sum256(der)
	described.Set("key", hex.EncodeToString(sum[:]))
	return described, err
}

// checkCA refuses a CA that is not whole. Nothing can stand in for one, since every node trusts it.
func checkCA(folder, name string, needsKey bool) error {
	ca, err := readSigner(folder, name)
	if err != nil {
		return err
	}
	const remedy = "a CA is never made anew, so copy it from another control-plane node or from a backup"
	switch _, issued := ca.vouched(); {
	case ca.key == nil && needsKey:
		return fmt.Errorf("%s is missing; %s", ca.keyPath, remedy)
	case len(ca.public) == 0:
		return fmt.Errorf("%s is missing; %s", ca.publicPath, remedy)
	case issued == nil:
		return fmt.Errorf("%s is not the certificate of %s; %s", ca.publicPath, ca.keyPath, remedy)
	}
	return nil
}

func kubernetesSigners(_ context.Context, env *function.Env, _ struct{}) (any, error) {
	folder := kubernetesPKI(env)
	err := checkCA(folder, "ca", true)
	if _, stacked := os.Stat(filepath.Join(folder, "../manifests/etcd.yaml")); stacked == nil {
		err = cmp.Or(err, checkCA(folder, "etcd/ca", true))
	}
	if err != nil {
		return nil, err
	}
	signers := value.NewDict()
	for _, name := range []string{serviceAccounts, frontProxy} {
		s, err := readSigner(folder, name)
		if err != nil {
			return nil, err
		}
		described, err := s.describe()
		if err != nil {
			return nil, err
		}
		signers.Set(name, described)
	}
	return signers, nil
}

type signerArgs struct {
	Name   string `arg:"name,required" doc:"sa or front-proxy-ca."`
	Key    string `arg:"key" doc:"Another node's key, in PEM. Without it the node's own is kept, or one is made."`
	Public string `arg:"public" doc:"The public file that goes with key. Without it one is made."`
}

func writeKubernetesSigner(_ context.Context, env *function.Env, args signerArgs) (any, error) {
	if args.Name != serviceAccounts && args.Name != frontProxy {
		return nil, fmt.Errorf("name is %s or %s, not %.40q", serviceAccounts, frontProxy, args.Name)
	}
	folder := kubernetesPKI(env)
	s, err := readSigner(folder, args.Name)
	if err == nil && args.Key != "" {
		err = s.adopt(args.Key, args.Public)
	} else if err == nil {
		err = s.issue(args.Name)
	}
	if err != nil {
		return nil, err
	}
	key, err := certificate.KeyPEM(s.key)
	if err != nil {
		return nil, err
	}
	// In this order, whatever a crash leaves is put right by the next call.
	for _, file := range []struct {
		path, text string
		mode       disk.Mode
	}{{filepath.Join(folder, "..", restartMarker), "", 0o644}, {s.keyPath, key, 0o600}, {s.publicPath, pemfile.Encode(s.public), 0o644}} {
		if err := disk.WriteText(file.path, file.text, file.mode); err != nil {
			return nil, err
		}
	}
	return s.describe()
}

func (s *signer) adopt(keyPEM, publicPEM string) error {
	if _, err := pemfile.Parse(keyPEM); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	key, err := pemfile.LoadKey(keyPEM)
	if err != nil {
		return fmt.Errorf("key: %w", err)
	} else if s.key != nil && !certificate.SameKey(key.Public(), s.key.Public()) {
		return fmt.Errorf("%s holds another key, which is never replaced", s.keyPath)
	}
	s.key = key
	if s.public, err = pemfile.Parse(publicPEM); err != nil {
		return fmt.Errorf("public: %w", err)
	} else if vouched, _ := s.vouched(); !vouched {
		return errors.New("public is not of key")
	}
	return nil
}

// issue makes the public half, and the key if there is none. What the old one signed stays valid where it can.
func (s *signer) issue(name string) (err error) {
	if s.key == nil {
		if s.key, err = rsa.GenerateKey(rand.Reader, 2048); err != nil {
			return err
		}
	}
	vouched, old := s.vouched()
	if name == serviceAccounts {
		der, err := x509.MarshalPKIXPublicKey(s.key.Public())
		if !vouched {
			s.public = append(s.public, &pem.Block{Type: "PUBLIC KEY", Bytes: der})
		}
		return err
	}
	template := x509.Certificate{
		Subject: pkix.Name{CommonName: frontProxy}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	if old != nil {
		template.RawSubject, template.SubjectKeyId = old.RawSubject, old.SubjectKeyId
	}
	der, err := certificate.Issue(template, signerDays, s.key.Public(), nil, s.key)
	s.public = []*pem.Block{{Type: "CERTIFICATE", Bytes: der}}
	return err
}

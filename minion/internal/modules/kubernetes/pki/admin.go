package pki

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"path/filepath"
	"time"

	"orch/internal/daemon/certificate"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/pemfile"
)

// adminLife is how long the master's certificate lasts. It begins as long ago, for API servers whose clocks are behind.
const adminLife = time.Hour

type adminArgs struct {
	PublicKey string `arg:"public_key,required" doc:"In PEM."`
}

func signKubernetesAdmin(_ context.Context, env *function.Env, args adminArgs) (any, error) {
	blocks, err := pemfile.Parse(args.PublicKey)
	if err != nil {
		return nil, fmt.Errorf("public_key: %w", err)
	}
	key, err := x509.ParsePKIXPublicKey(blocks[0].Bytes)
	if err != nil {
		return nil, fmt.Errorf("public_key: %w", err)
	}
	folder := kubernetesPKI(env)
	bundle, err := pemfile.Load(filepath.Join(folder, "ca.crt"), pemfile.IsCertificate)
	if err != nil {
		return nil, fmt.Errorf("the cluster's CA: %w; if it is in another folder, name that in the grain kubernetes_pki", err)
	}
	caKey, err := pemfile.LoadKey(filepath.Join(folder, "ca.key"))
	if err != nil {
		return nil, fmt.Errorf("the key of the cluster's CA: %w", err)
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "orch-master", Organization: []string{"system:masters"}},
		NotBefore: now.Add(-adminLife), NotAfter: now.Add(adminLife),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for _, block := range bundle {
		if ca, err := x509.ParseCertificate(block.Bytes); err == nil && certificate.SameKey(ca.PublicKey, caKey.Public()) {
			der, err := x509.CreateCertificate(rand.Reader, template, ca, key, caKey)
			return value.NewDict("certificate", certificate.PEM(der), "ca", pemfile.Encode(bundle)), err
		}
	}
	return nil, fmt.Errorf("no certificate in %s/ca.crt is that of ca.key", folder)
}

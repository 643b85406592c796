package x509

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"

	"orch/internal/daemon/certificate"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/pemfile"
	"orch/proto"
)

const defaultDays = 30

// master is a [function.Node] that has one.
type master interface {
	Sign(ctx context.Context, request *proto.SignRequest) (*proto.SignResponse, error)
}

// offer is the certificate that an issuer would sign now.
type offer struct {
	template x509.Certificate
	days     int
	// ca is nil for a certificate that signs itself.
	ca   *x509.Certificate
	sign func(ctx context.Context, key crypto.Signer) (der []byte, err error)
}

type policyArgs struct {
	Policy string `arg:"signing_policy,required" doc:"One of the master's signing policies."`
	claims
}

func getSigningPolicy(ctx context.Context, env *function.Env, args policyArgs) (any, error) {
	o, usages, err := askMaster(ctx, env, args.Policy, args.claims)
	if err != nil {
		return nil, err
	}
	return value.NewDict("signing_cert", certificate.PEM(o.ca.Raw), "days_valid", o.days, "extendedKeyUsage", value.ListOf(usages)), nil
}

// askMaster returns the master's offer with its usages by name, or its refusal. Nothing is signed yet.
func askMaster(ctx context.Context, env *function.Env, policy string, wanted claims) (o offer, usages []string, err error) {
	signer, connected := env.Node.(master)
	if !connected {
		return o, nil, errors.New("signing_policy needs a minion that has a master")
	}
	if o.template, err = wanted.template(); err != nil {
		return o, nil, err
	}
	request := &proto.SignRequest{
		Policy: policy, CommonName: wanted.CommonName, DnsNames: o.template.DNSNames, IpAddresses: addressesOf(&o.template),
		Usages: wanted.Usages, Days: int64(wanted.Days),
	}
	granted, err := signer.Sign(ctx, request)
	if err != nil {
		return o, nil, err
	}
	o.days = int(granted.Days)
	o.sign = func(ctx context.Context, key crypto.Signer) (_ []byte, err error) {
		if request.Csr, err = x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key); err != nil {
			return nil, err
		}
		signed, err := signer.Sign(ctx, request)
		return signed.GetCertificate(), err
	}
	if o.ca, err = x509.ParseCertificate(granted.Ca); err == nil {
		o.template.ExtKeyUsage, err = certificate.Usages(granted.Usages)
	}
	return o, granted.Usages, err
}

// localOffer is that of signing_private_key.
func (a certificateArgs) localOffer() (o offer, err error) {
	if o.template, err = a.template(); err != nil {
		return o, err
	} else if err := a.addTo(&o.template); err != nil {
		return o, err
	}
	caKey, err := pemfile.LoadKey(a.SigningKey)
	if err != nil {
		return o, fmt.Errorf("signing_private_key: %w", err)
	}
	if a.SigningCert != "" {
		if o.ca, err = loadCertificate(a.SigningCert); err != nil {
			return o, fmt.Errorf("signing_cert: %w", err)
		}
	}
	o.days = cmp.Or(a.Days, defaultDays)
	o.sign = func(_ context.Context, key crypto.Signer) ([]byte, error) {
		if o.ca == nil && !certificate.SameKey(key.Public(), caKey.Public()) {
			return nil, errors.New("signing_private_key is not the certificate's own key, so it needs signing_cert")
		}
		return certificate.Issue(o.template, o.days, key.Public(), o.ca, caKey)
	}
	return o, nil
}

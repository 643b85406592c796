package x509

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"orch/internal/daemon/certificate"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/pemfile"
	"orch/minion/internal/state"
)

type certificateArgs struct {
	placement
	Key         string `arg:"private_key|public_key" doc:"The private key that it is for, as a path or PEM. By default signing_private_key."`
	Policy      string `arg:"signing_policy" doc:"Have the master sign, under this one of its policies."`
	CAServer    string `arg:"ca_server" doc:"Gives a warning: it is the master that signs."`
	SigningKey  string `arg:"signing_private_key" doc:"Sign on the node with this key, as a path or PEM."`
	SigningCert string `arg:"signing_cert" doc:"That key's certificate. Without it, the certificate signs itself."`
	claims
	localClaims
	Remaining      *int     `arg:"days_remaining" doc:"Renew it when fewer days are left. By default, a third of days_valid."`
	Append         []string `arg:"append_certs" doc:"Certificates to put after it, as paths or PEM."`
	SubjectKeyID   any      `arg:"subjectKeyIdentifier" doc:"Has no effect: a CA's certificate always has one."`
	AuthorityKeyID any      `arg:"authorityKeyIdentifier" doc:"Has no effect: it is always the CA's key identifier."`
}

func certificateManaged(ctx context.Context, env *function.Env, args certificateArgs) (state.Change, error) {
	change, err := args.look(ctx, env)
	if env.Test && errors.Is(err, fs.ErrNotExist) {
		// An earlier state may make the key.
		path := string(args.Name)
		change, err = args.replace(env, "sign "+path, value.NewDict("created", path), func(context.Context) (string, error) { return "", fs.ErrNotExist }), nil
	}
	if args.CAServer != "" {
		change.Warnings = append(change.Warnings, "ca_server is ignored: the master signs, with its own CA")
	}
	return change, err
}

func (a certificateArgs) offer(ctx context.Context, env *function.Env) (offer, error) {
	switch {
	case (a.Policy == "") == (a.SigningKey == ""):
		return offer{}, errors.New("give signing_policy for the master to sign, or else signing_private_key")
	case a.Policy == "":
		return a.localOffer()
	case a.Key == "":
		return offer{}, errors.New("signing_policy needs private_key")
	case a.given() || a.SigningCert != "":
		return offer{}, errors.New("with signing_policy, leave out C, ST, L, O, OU, basicConstraints, keyUsage and signing_cert")
	}
	o, _, err := askMaster(ctx, env, a.Policy, a.claims)
	return o, err
}

func (a certificateArgs) look(ctx context.Context, env *function.Env) (state.Change, error) {
	o, err := a.offer(ctx, env)
	if err != nil {
		return state.Change{}, err
	}
	margin := time.Duration(o.days) * certificate.Day / 3
	if a.Remaining != nil {
		if *a.Remaining < 0 || *a.Remaining >= o.days {
			return state.Change{}, fmt.Errorf("days_remaining must be less than the %d days that the certificate lasts", o.days)
		}
		margin = time.Duration(*a.Remaining) * certificate.Day
	}
	key, err := pemfile.LoadKey(cmp.Or(a.Key, a.SigningKey))
	if err != nil {
		return state.Change{}, fmt.Errorf("private_key: %w", err)
	}
	var chain string
	for _, more := range a.Append {
		blocks, err := pemfile.Load(more, pemfile.IsCertificate)
		if err != nil {
			return state.Change{}, fmt.Errorf("append_certs: %w", err)
		}
		chain += pemfile.Encode(blocks)
	}
	path := string(a.Name)
	if _, err := pemfile.Load(path, pemfile.IsKey); err == nil {
		return state.Change{}, fmt.Errorf("%s holds a private key, which would be lost; give the certificate a file of its own", path)
	}
	summary, changes := "sign "+path, value.NewDict("created", path)
	if current, err := loadCertificate(path); err == nil {
		why := o.outdates(current, key, margin, a.Policy == "")
		if why == "" {
			return a.keep(ctx, env, certificate.PEM(current.Raw)+chain)
		}
		summary, changes = "renew "+path+", as "+why, value.NewDict("replaced", path, "reason", why)
	}
	return a.replace(env, summary, changes, func(ctx context.Context) (string, error) {
		der, err := o.sign(ctx, key)
		return certificate.PEM(der) + chain, err
	}), nil
}

// outdates says why a certificate will not do, or returns "". Under a policy, the key usage is the master's affair.
func (o offer) outdates(current *x509.Certificate, key crypto.Signer, margin time.Duration, local bool) string {
	wanted, ca, left := &o.template, cmp.Or(o.ca, current), time.Until(current.NotAfter)
	switch {
	case !certificate.SameKey(key.Public(), current.PublicKey):
		return "the key has changed"
	case !bytes.Equal(current.RawIssuer, ca.RawSubject) || ca.CheckSignature(current.SignatureAlgorithm, current.RawTBSCertificate, current.Signature) != nil:
		return "the CA has changed"
	case current.Subject.String() != wanted.Subject.String() || !sameSet(current.DNSNames, wanted.DNSNames) || !sameSet(addressesOf(current), addressesOf(wanted)):
		return "the names have changed"
	case !sameSet(current.ExtKeyUsage, wanted.ExtKeyUsage) || current.IsCA != wanted.IsCA,
		local && (current.KeyUsage != wanted.KeyUsage || wanted.IsCA && current.MaxPathLen != wanted.MaxPathLen):
		return "the usages have changed"
	case left < margin:
		return "it expires on " + current.NotAfter.Format(time.DateOnly)
	case !local && left > time.Duration(o.days+1)*certificate.Day:
		return "it lasts longer than it may"
	}
	return ""
}

func sameSet[T cmp.Ordered](a, b []T) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func loadCertificate(pathOrText string) (*x509.Certificate, error) {
	blocks, err := pemfile.Load(pathOrText, pemfile.IsCertificate)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(blocks[0].Bytes)
}

// Package signing gives nodes the certificates that the operator's policies allow.
package signing

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"orch/internal/daemon/certificate"
	"orch/internal/daemon/datadir"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/target"
	"orch/master/internal/fleet"
	"orch/proto"
)

const (
	caDays     = 20 * 365
	maxNames   = 100
	maxCSR     = 4 << 10
	minRSABits = 2048
)

// Config is what a Signer needs.
type Config struct {
	// CAFile holds the signing CA's certificate and key, and is made if it is missing.
	CAFile string
	// BusCA is what minions trust, in PEM. Nothing that is signed here may chain to it.
	BusCA []byte
	// PolicyFile is read for each request, so an edit needs no restart.
	PolicyFile string
	Groups     target.Groups
	// Harmless are the grains that a policy may match, beside the assigned ones.
	Harmless []string
	Log      zerolog.Logger
}

// Signer is the CA for nodes' own certificates.
type Signer struct {
	config Config
	ca     tls.Certificate
}

// Open returns a Signer. Faulty policies do not keep the master from starting: they only sign nothing.
func Open(config Config) (*Signer, error) {
	data, err := datadir.ReadOrCreate(config.CAFile, NewCA)
	if err != nil {
		return nil, err
	}
	ca, err := tls.X509KeyPair(data, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.CAFile, err)
	}
	bus := x509.NewCertPool()
	bus.AppendCertsFromPEM(config.BusCA)
	if _, err := ca.Leaf.Verify(x509.VerifyOptions{Roots: bus, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}); err == nil {
		return nil, fmt.Errorf("%s chains to the CA that minions trust, so a node could pass for the master; put another CA there", config.CAFile)
	}
	if _, err := config.policies(); err != nil {
		config.Log.Warn().Msgf("%v; no certificate is signed until that is fixed", err)
	}
	return &Signer{config: config, ca: ca}, nil
}

// CAName is the common name of the CA that NewCA makes.
const CAName = "orch signing CA"

// NewCA returns the content of a new file for Config.CAFile.
func NewCA() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := certificate.Issue(x509.Certificate{
		Subject: pkix.Name{CommonName: CAName}, KeyUsage: x509.KeyUsageCertSign,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, caDays, key.Public(), nil, key)
	if err != nil {
		return nil, err
	}
	private, err := certificate.KeyPEM(key)
	return []byte(certificate.PEM(der) + private), err
}

// Sign answers the node with an ID, which must be one of the accepted nodes.
func (s *Signer) Sign(nodes []*fleet.Node, id string, request *proto.SignRequest) (*proto.SignResponse, error) {
	response, err := s.grant(nodes, id, request)
	if err == nil && len(request.Csr) > 0 {
		response.Certificate, err = s.issue(request, response)
	}
	if err != nil {
		s.config.Log.Warn().Str("node", id).Err(err).Msg("certificate refused")
		return nil, err
	}
	if response.Certificate != nil {
		s.config.Log.Info().Str("node", id).Str("policy", request.Policy).Str("common_name", request.CommonName).
			Strs("names", slices.Concat(request.DnsNames, request.IpAddresses)).Int64("days", response.Days).Msg("certificate signed")
	}
	return response, nil
}

// grant holds a request against its policy, and says what the certificate would be good for.
func (s *Signer) grant(nodes []*fleet.Node, id string, request *proto.SignRequest) (*proto.SignResponse, error) {
	at := slices.IndexFunc(nodes, func(node *fleet.Node) bool { return node.ID() == id })
	if at < 0 {
		return nil, fleet.ErrNotAccepted
	} else if len(request.DnsNames)+len(request.IpAddresses)+len(request.Usages) > maxNames || len(request.Csr) > maxCSR {
		return nil, fmt.Errorf("a certificate may have %d names, addresses and usages, and a key of 8192 bits", maxNames)
	}
	policies, err := s.config.policies()
	if err != nil {
		return nil, fmt.Errorf("the master's signing policies are faulty: %w", err)
	}
	p, found := policies[request.Policy]
	if !found {
		return nil, fmt.Errorf("the master has no signing policy %.60q%s", request.Policy,
			cmp.Or(suggest.Hint(fmt.Sprintf("%.60s", request.Policy), slices.Sorted(maps.Keys(policies))), "; add it to "+cmp.Or(s.config.PolicyFile, "its signing-policies")))
	}
	if matches, err := p.nodes.Match(target.Node{ID: id, SelfNamed: nodes[at].Key.GetSelfNamed(), Grains: nodes[at].Grains}); err != nil {
		return nil, err
	} else if !matches {
		return nil, fmt.Errorf("the signing policy %s is not for %s", request.Policy, id)
	}
	// DNS knows no case, so two IDs that differ only in it would have each other's names.
	own, why := id, ""
	if slices.ContainsFunc(nodes, func(node *fleet.Node) bool { return node.ID() != id && strings.EqualFold(node.ID(), id) }) {
		own, why = "", "; "+placeholder+" is off while another node's ID differs only in case"
	}
	if err := p.check(own, request); err != nil {
		return nil, fmt.Errorf("the signing policy %s does not let %s have %w%s", request.Policy, id, err, why)
	}
	response := &proto.SignResponse{Ca: s.ca.Leaf.Raw, Usages: request.Usages, Days: cmp.Or(request.Days, int64(p.Days))}
	if len(response.Usages) == 0 {
		response.Usages = p.Usages
	}
	return response, nil
}

func (s *Signer) issue(request *proto.SignRequest, granted *proto.SignResponse) ([]byte, error) {
	csr, err := x509.ParseCertificateRequest(request.Csr)
	if err == nil {
		err = csr.CheckSignature()
	}
	if err != nil {
		return nil, fmt.Errorf("the request does not prove that the node has the key: %w", err)
	} else if request.CommonName == "" && len(request.DnsNames)+len(request.IpAddresses) == 0 {
		return nil, errors.New("a certificate needs a name; give CN or subjectAltName")
	}
	template := x509.Certificate{
		Subject: pkix.Name{CommonName: request.CommonName}, DNSNames: request.DnsNames,
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}
	if key, isRSA := csr.PublicKey.(*rsa.PublicKey); isRSA {
		if key.N.BitLen() < minRSABits {
			return nil, fmt.Errorf("an RSA key needs at least %d bits", minRSABits)
		}
		template.KeyUsage |= x509.KeyUsageKeyEncipherment
	}
	for _, address := range request.IpAddresses {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(address))
	}
	if template.ExtKeyUsage, err = certificate.Usages(granted.Usages); err != nil {
		return nil, err
	}
	return certificate.Issue(template, int(granted.Days), csr.PublicKey, s.ca.Leaf, s.ca.PrivateKey)
}

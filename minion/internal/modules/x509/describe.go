package x509

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"orch/internal/daemon/certificate"
	"orch/internal/salt/value"
)

// claims are what a node may ask of the master.
type claims struct {
	CommonName string `arg:"CN" doc:"The subject's common name."`
	AltNames   words  `arg:"subjectAltName" doc:"Such as DNS:www.example.org and IP:10.0.0.5, as a list or with commas between."`
	Usages     words  `arg:"extendedKeyUsage" doc:"Of serverAuth, clientAuth, codeSigning and emailProtection. Under a policy, by default all that it allows."`
	Days       int    `arg:"days_valid" doc:"How long it lasts. By default 30, or under a policy as long as that allows."`
}

// localClaims are for a certificate that the node signs itself.
type localClaims struct {
	Country      []string `arg:"C" doc:"The subject's country. This and the next six are refused with signing_policy."`
	Province     []string `arg:"ST" doc:"Its state or province."`
	Locality     []string `arg:"L" doc:"Its town."`
	Organization []string `arg:"O" doc:"Its organization."`
	Unit         []string `arg:"OU" doc:"Its unit."`
	Constraints  words    `arg:"basicConstraints" doc:"Such as CA:true, pathlen:0."`
	KeyUsage     words    `arg:"keyUsage" doc:"Such as digitalSignature, keyCertSign."`
}

func (c localClaims) given() bool {
	return len(slices.Concat(c.Country, c.Province, c.Locality, c.Organization, c.Unit, []string(c.Constraints), []string(c.KeyUsage))) > 0
}

// words is an extension as OpenSSL writes it, or as lists and dicts. Whether it is critical is left to crypto/x509.
type words []string

func (w *words) UnmarshalArg(v any) error {
	if items, isList := value.Items(v); isList {
		for _, item := range items {
			_ = w.UnmarshalArg(item)
		}
	} else if dict, isDict := v.(*value.Dict); isDict {
		for key, item := range dict.All() {
			if key != "critical" {
				*w = append(*w, value.Str(key)+":"+value.Str(item))
			}
		}
	} else {
		for word := range strings.SplitSeq(value.Str(v), ",") {
			if word = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(word), "critical")); word != "" {
				*w = append(*w, word)
			}
		}
	}
	return nil
}

func cutWord(word string) (kind, rest string) {
	kind, rest, _ = strings.Cut(word, ":")
	return strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(rest)
}

func (c claims) template() (t x509.Certificate, err error) {
	if c.Days < 0 || c.Days > certificate.MaxDays {
		return t, fmt.Errorf("days_valid must be from 1 to %d", certificate.MaxDays)
	}
	t.Subject.CommonName = c.CommonName
	for _, word := range c.AltNames {
		switch kind, name := cutWord(word); {
		case kind == "dns" && name != "":
			t.DNSNames = append(t.DNSNames, name)
		case (kind == "ip" || kind == "ip address") && net.ParseIP(name) != nil:
			t.IPAddresses = append(t.IPAddresses, net.ParseIP(name))
		default:
			return t, fmt.Errorf("subjectAltName: %q is not like DNS:www.example.org or IP:10.0.0.5", word)
		}
	}
	if t.ExtKeyUsage, err = certificate.Usages(c.Usages); err != nil {
		return t, fmt.Errorf("extendedKeyUsage: %w", err)
	}
	return t, nil
}

func (c localClaims) addTo(t *x509.Certificate) error {
	t.Subject = pkix.Name{
		CommonName: t.Subject.CommonName, Country: c.Country, Province: c.Province, Locality: c.Locality,
		Organization: c.Organization, OrganizationalUnit: c.Unit,
	}
	t.BasicConstraintsValid, t.MaxPathLen = len(c.Constraints) > 0, -1
	for _, word := range c.Constraints {
		var err error
		switch kind, setting := cutWord(word); kind {
		case "ca":
			t.IsCA, err = strconv.ParseBool(setting)
		case "pathlen":
			t.MaxPathLen, err = strconv.Atoi(setting)
			t.MaxPathLenZero = t.MaxPathLen == 0
		default:
			err = strconv.ErrSyntax
		}
		if err != nil {
			return fmt.Errorf("basicConstraints: %q is not like CA:true or pathlen:0", word)
		}
	}
	// In the order of their bits.
	usages := []string{"digitalSignature", "nonRepudiation", "keyEncipherment", "dataEncipherment", "keyAgreement", "keyCertSign", "cRLSign"}
	for _, word := range c.KeyUsage {
		bit := slices.Index(usages, word)
		if bit < 0 {
			return fmt.Errorf("keyUsage: %q is not one of %s", word, strings.Join(usages, ", "))
		}
		t.KeyUsage |= 1 << bit
	}
	return nil
}

func addressesOf(c *x509.Certificate) (addresses []string) {
	for _, address := range c.IPAddresses {
		addresses = append(addresses, address.String())
	}
	return addresses
}

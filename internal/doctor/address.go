package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"orch/internal/rpc/wire"
	"orch/proto"
)

// visit is what was found at one of the context's addresses: a master's certificates, or a fault.
type visit struct {
	address string
	chain   []*x509.Certificate
	fault   *proto.Finding
}

// checkAddresses reports whether a master that the context trusts is at one of them.
func (e *examination) checkAddresses(ctx context.Context) (trusted bool) {
	visits := make([]visit, len(e.context.Masters))
	var visiting sync.WaitGroup
	for i, address := range e.context.Masters {
		visiting.Go(func() { visits[i] = e.visit(ctx, address) })
	}
	visiting.Wait()
	for _, v := range visits {
		if v.fault == nil {
			e.add(proto.Passed(addressCheck, "a master answers at %s", v.address))
			trusted = e.checkChain(v) || trusted
		} else {
			e.add(v.fault)
		}
	}
	return trusted
}

func (e *examination) visit(ctx context.Context, address string) visit {
	correct := "correct `masters` in " + e.ContextFile + "."
	failed := func(fault, remedy string) visit {
		return visit{address: address, fault: proto.Failed(addressCheck, fault, remedy)}
	}
	if wire.CheckAddress(address) != nil {
		return failed(fmt.Sprintf("%q is not HOST or HOST:PORT", address), "Leave out any scheme and path: "+correct)
	}
	ctx, cancel := context.WithTimeout(ctx, wire.DeadAfter)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", wire.WithPort(address))
	if _, unknown := errors.AsType[*net.DNSError](err); unknown {
		return failed(fmt.Sprintf("the name in %s does not resolve: %v", address, err), "Fix DNS, or "+correct)
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		return failed("nothing listens at "+address, "Start the master with `systemctl start orch-master`; `journalctl -u orch-master` says why it stopped. "+
			"If it runs, compare its setting `listen`, and "+correct)
	} else if err != nil {
		return failed(fmt.Sprintf("%s cannot be reached: %v", address, err), "Check that the host is up and that a firewall lets this port through, or "+correct)
	}
	defer raw.Close()
	// Nothing is sent on it. checkChain verifies the certificates, so that it can say what is wrong with them.
	conn := tls.Client(raw, &tls.Config{ServerName: wire.ServerName, InsecureSkipVerify: true})
	err = conn.HandshakeContext(ctx)
	chain := conn.ConnectionState().PeerCertificates
	switch {
	case ctx.Err() != nil:
		return failed(address+" takes the connection, but does not answer", "The master is frozen or overloaded, or this is another program's port. "+readTheLog)
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		return failed(address+" takes the connection, and closes it",
			"A master of a cluster does that while it reaches no active one. Start most of the masters, and allow 45 s for a takeover. Otherwise "+correct)
	case err != nil || chain[0].VerifyHostname(wire.ServerName) != nil:
		return failed("what answers at "+address+" is not a master's port for orchctl",
			"That is the port of the setting `listen`, "+wire.DefaultPort+" by default, and not that of the page; "+correct)
	}
	return visit{address: address, chain: chain}
}

func (e *examination) authorities() (trusted []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(e.context.CA)); block != nil; block, rest = pem.Decode(rest) {
		if ca, err := x509.ParseCertificate(block.Bytes); err == nil {
			trusted = append(trusted, ca)
		}
	}
	return trusted
}

func (e *examination) checkChain(v visit) (trusted bool) {
	options := x509.VerifyOptions{DNSName: wire.ServerName, CurrentTime: e.Now(), Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM([]byte(e.context.CA))
	for _, certificate := range v.chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := v.chain[0].Verify(options)
	end := v.chain[0].NotAfter.UTC().Format(time.DateOnly)
	if invalid, is := errors.AsType[x509.CertificateInvalidError](err); is && invalid.Reason == x509.Expired {
		fault := fmt.Sprintf("the master's certificate is valid until %s, and this machine's date is %s", end, e.Now().UTC().Format(time.DateOnly))
		e.add(proto.Failed(certificateCheck, fault, "The master renews it by itself, so one of the two clocks is wrong. "+setClocks))
	} else if err != nil {
		fault := fmt.Sprintf("the master at %s has the CA %s, which the context does not trust", v.address, wire.Fingerprint(v.chain[len(v.chain)-1]))
		e.add(proto.Failed(certificateCheck, fault, "This is another fleet's master, or one with a new data folder. Check the address; "+
			"if it is right, use that master's admin.yaml, or get a context from its administrator."))
	} else {
		e.add(proto.Passed(certificateCheck, "the context's CA has signed the master's, which is valid until %s and renews itself", end))
	}
	return err == nil
}

func (e *examination) checkAuthority(current *proto.AuthorityInfo) {
	isOld := func(ca *x509.Certificate) bool { return wire.Fingerprint(ca) != current.Fingerprint }
	if current.Next != "" {
		e.add(proto.Failed(certificateCheck, "a rotation of the CA was begun and not finished", "Run `orchctl ca rotate` again."))
	} else if slices.ContainsFunc(e.authorities(), isOld) {
		e.add(proto.Failed(certificateCheck, "the context still trusts a CA that has been replaced", "Run `orchctl ca refresh`."))
	}
}

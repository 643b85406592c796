// Package sharedkeys keeps the keys that all control-plane nodes of a cluster must share:
// that of the service accounts, and the front proxy's CA.
package sharedkeys

import (
	"context"
	"fmt"
	"slices"
	"time"

	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

// holding is what one node has of a signer.
type holding struct {
	node, keyFile, publicFile string
	// key is a fingerprint, or empty where the key is missing.
	key string
	// public is set if the public file is there and belongs to the key.
	public bool
	// expires is zero for a signer that has no certificate.
	expires time.Time
}

func holdingOf(node string, described any) holding {
	d, _ := described.(*value.Dict)
	h := holding{node: node, public: d.At("public") == true, keyFile: value.Str(d.At("key_file")), publicFile: value.Str(d.At("public_file"))}
	h.key, _ = d.At("key").(string)
	h.expires, _ = time.Parse(time.RFC3339, value.Str(d.At("expires")))
	return h
}

// betterThan orders holdings as sources of a copy.
func (h holding) betterThan(other holding) bool {
	if (h.key == "") != (other.key == "") {
		return h.key != ""
	}
	return h.key != "" && h.public && (!other.public || h.expires.After(other.expires))
}

// sharing is one step under way.
type sharing struct {
	*step.Env
	result step.Result
	// renewBefore is the date that a certificate must outlast.
	renewBefore time.Time
	// unasked is a control-plane node that the run goes on without, if there is one.
	unasked string
}

// Share is the step kube.signers. It changes nothing unless every node has its CAs.
type Share struct {
	plan.OnMaster
	// RenewDays is how long before its end a signing certificate is renewed.
	RenewDays int `arg:"renew_days" default:"90"`
}

// Conduct implements step.Operation.
func (*Share) Conduct() plan.Conduct { return plan.Conduct{Predicts: true} }

// Do implements step.Operation.
func (args *Share) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	s := &sharing{Env: env, renewBefore: time.Now().AddDate(0, 0, args.RenewDays)}
	names, holdings := []string{"sa", "front-proxy-ca"}, map[string][]holding{}
	for _, node := range env.Minions.Nodes() {
		if !client.IsControlPlane(node) {
			continue
		} else if slices.Contains(env.Skipped, node.ID) {
			s.unasked = node.ID
			continue
		}
		returned, err := env.Minions.Call(ctx, node.ID, "x509.kubernetes_signers", nil)
		if err != nil {
			return s.result, err
		}
		described, _ := returned.(*value.Dict)
		for _, name := range names {
			holdings[name] = append(holdings[name], holdingOf(node.ID, described.At(name)))
		}
	}
	for _, name := range names[:len(holdings)] {
		if err := s.share(ctx, name, holdings[name]); err != nil {
			return s.result, err
		}
	}
	return s.result, nil
}

func (s *sharing) lasts(h holding) bool {
	return h.public && (h.expires.IsZero() || h.expires.After(s.renewBefore))
}

func (s *sharing) share(ctx context.Context, name string, holdings []holding) error {
	source := holdings[0]
	for _, h := range holdings {
		if h.key != "" && source.key != "" && h.key != source.key {
			return fmt.Errorf("%s and %s have different keys in %s; delete the wrong one, and the other is copied in its place", source.node, h.node, h.keyFile)
		} else if h.betterThan(source) {
			source = h
		}
	}
	// A CA whose key is on no node may be kept elsewhere on purpose.
	if source.key == "" && !slices.ContainsFunc(holdings, func(h holding) bool { return h.expires.IsZero() || !s.lasts(h) }) {
		return nil
	}
	issued := source.key == "" || !s.lasts(source)
	if issued {
		if err := s.issue(ctx, name, source); err != nil {
			return err
		}
	}
	for _, h := range holdings {
		if h.node != source.node && (issued || source.betterThan(h)) {
			if err := s.copyTo(ctx, name, source, h.node); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sharing) issue(ctx context.Context, name string, on holding) error {
	verb := "renewed"
	if on.key == "" {
		verb = "made"
		if s.unasked != "" {
			return fmt.Errorf("%s is missing, and is not made anew while %s, which may have it, is left out", on.keyFile, s.unasked)
		}
	}
	if !s.Test {
		if _, err := s.Minions.Call(ctx, on.node, "x509.write_kubernetes_signer", value.NewDict("name", name)); err != nil {
			return err
		}
	}
	s.result.Changes = append(s.result.Changes, fmt.Sprintf("%s %s on %s", name, verb, on.node))
	return nil
}

func (s *sharing) copyTo(ctx context.Context, name string, source holding, node string) error {
	if !s.Test {
		keywords := value.NewDict("name", name)
		for argument, file := range map[string]string{"key": source.keyFile, "public": source.publicFile} {
			text, err := s.Minions.CallSealed(ctx, source.node, "file.read", value.NewDict("path", file))
			if err != nil {
				return err
			}
			keywords.Set(argument, text)
		}
		if _, err := s.Minions.CallSealed(ctx, node, "x509.write_kubernetes_signer", keywords); err != nil {
			return err
		}
	}
	s.result.Changes = append(s.result.Changes, fmt.Sprintf("%s copied from %s to %s", name, source.node, node))
	return nil
}

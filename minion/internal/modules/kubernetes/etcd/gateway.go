package etcd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"orch/internal/kubernetes/quorum"
	"orch/minion/internal/fetch"
)

const (
	// callTimeout is longer than an election.
	callTimeout = 8 * time.Second
	maxAnswer   = 1 << 20
)

// gateway speaks to etcd's JSON gateway, which serves the gRPC API on the same port.
type gateway struct {
	client *http.Client
	// endpoints are the node's own member, or else those that its API server uses.
	endpoints []string
}

func (h host) gateway() (*gateway, error) {
	if member, err := h.pod("etcd"); err != nil {
		return nil, err
	} else if member != nil {
		// etcd's gateway is itself a client with this certificate, so it is good for that.
		return newGateway(member.urls("advertise-client-urls"), member.flag("trusted-ca-file"), member.flag("cert-file"), member.flag("key-file"))
	}
	api, err := h.pod("kube-apiserver")
	if err != nil {
		return nil, err
	} else if api == nil {
		return nil, fmt.Errorf("this node runs neither etcd nor an API server: there is no %s or %s", h.running("etcd"), h.running("kube-apiserver"))
	}
	return newGateway(api.urls("etcd-servers"), api.flag("etcd-cafile"), api.flag("etcd-certfile"), api.flag("etcd-keyfile"))
}

func newGateway(endpoints []string, caFile, certFile, keyFile string) (*gateway, error) {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the certificate for etcd: %w", err)
	}
	bundle, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read etcd's CA: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("%s holds no certificate", caFile)
	}
	client := fetch.Client(config)
	client.Transport.(*http.Transport).Proxy = nil
	return &gateway{client: client, endpoints: endpoints}, nil
}

// refusal is how the gateway reports an error.
type refusal struct {
	Message string `json:"message"`
}

// open sends a request, and returns the answer for the caller to close.
func (g *gateway) open(ctx context.Context, endpoint, method string, request any) (io.ReadCloser, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	built, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint+"/v3/"+method, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	answer, err := g.client.Do(built)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%s: %w", endpoint, failed.Err)
	} else if err != nil {
		return nil, err
	}
	if answer.StatusCode == http.StatusOK {
		return answer.Body, nil
	}
	defer answer.Body.Close()
	var why refusal
	_ = json.NewDecoder(io.LimitReader(answer.Body, maxAnswer)).Decode(&why) // The status will do.
	return nil, fmt.Errorf("%s: %s", endpoint, cmp.Or(why.Message, answer.Status+" from the JSON gateway, which orch needs"))
}

type fields = map[string]any

// call tries the endpoints in turn until one answers.
func call[T any](ctx context.Context, g *gateway, endpoints []string, method string, request fields) (answer T, err error) {
	err = errors.New("no endpoint is known")
	for _, endpoint := range endpoints {
		if err = g.exchange(ctx, endpoint, method, request, &answer); err == nil {
			break
		}
	}
	return answer, err
}

func (g *gateway) exchange(ctx context.Context, endpoint, method string, request fields, answer any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("no answer in %s", callTimeout))
	defer cancel()
	body, err := g.open(ctx, endpoint, method, request)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(io.LimitReader(body, maxAnswer)).Decode(answer)
}

// status is what a member says of itself. The gateway writes 64-bit numbers as text.
type status struct {
	Header struct {
		Member   uint64 `json:"member_id,string"`
		Revision uint64 `json:"revision,string"`
	} `json:"header"`
	Version   string   `json:"version"`
	Size      uint64   `json:"dbSize,string"`
	Leader    uint64   `json:"leader,string"`
	Committed uint64   `json:"raftIndex,string"`
	Applied   uint64   `json:"raftAppliedIndex,string"`
	Errors    []string `json:"errors"`
}

func (g *gateway) status(ctx context.Context, endpoints ...string) (status, error) {
	return call[status](ctx, g, endpoints, "maintenance/status", fields{})
}

// read succeeds only if the member reaches a quorum, and has applied all that was committed when it was asked.
func (g *gateway) read(ctx context.Context, endpoints ...string) error {
	_, err := call[struct{}](ctx, g, endpoints, "kv/range", fields{"key": []byte("health"), "count_only": true})
	return err
}

// members needs no quorum, so that it can name those that are missing.
func (g *gateway) members(ctx context.Context) (quorum.Report, error) {
	list, err := call[struct {
		Members []struct {
			ID         uint64   `json:"ID,string"`
			Name       string   `json:"name"`
			PeerURLs   []string `json:"peerURLs"`
			ClientURLs []string `json:"clientURLs"`
			Learner    bool     `json:"isLearner"`
		} `json:"members"`
	}](ctx, g, g.endpoints, "cluster/member/list", fields{})
	if err != nil {
		return nil, fmt.Errorf("etcd does not list its members: %w", err)
	} else if len(list.Members) == 0 {
		return nil, errors.New("etcd lists no members")
	}
	var report quorum.Report
	for _, m := range list.Members {
		report = append(report, quorum.Member{ID: hexID(m.ID), Name: m.Name, PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs, Learner: m.Learner})
	}
	return report, nil
}

// change removes or promotes a member.
func (g *gateway) change(ctx context.Context, endpoints []string, verb, id string) error {
	number, err := strconv.ParseUint(id, 16, 64)
	if err == nil {
		_, err = call[struct{}](ctx, g, endpoints, "cluster/member/"+verb, fields{"ID": strconv.FormatUint(number, 10)})
	}
	return err
}

func hexID(id uint64) string { return strconv.FormatUint(id, 16) }

package web

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"orch/internal/daemon/version"
	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/master/internal/store"
	"orch/proto"
)

// metrics are those of the process.
type metrics struct {
	// health holds only what /healthz tells anyone.
	registry, health  *prometheus.Registry
	requests, results *prometheus.CounterVec
}

func newMetrics(s *Server) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), health: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	m.requests = add.NewCounterVec(prometheus.CounterOpts{Name: "orch_http_requests_total", Help: "Requests that have ended."}, []string{"route", "code"})
	m.results = add.NewCounterVec(prometheus.CounterOpts{Name: "orch_job_results_total", Help: "How jobs have ended, counted for each node."}, []string{"status"})
	for status := range proto.NodeStatus_name {
		if status := proto.NodeStatus(status); status.Final() {
			m.results.WithLabelValues(status.Word())
		}
	}
	add.NewGauge(prometheus.GaugeOpts{Name: "orch_build_info", Help: "The master's version.", ConstLabels: prometheus.Labels{"version": version.Version}}).Set(1)
	add = promauto.With(m.health)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "orch_master_active", Help: "1 on the master that serves the fleet."}, func() float64 { return oneIf(s.term.Load() != nil) })
	if s.Cluster != nil {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: "orch_master_peers", Help: "The other masters that this one is connected to."}, func() float64 { return float64(s.Cluster.Peers()) })
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: "orch_master_damaged", Help: "1 until this master's damaged log has been rebuilt."}, func() float64 {
			current, _ := s.Cluster.Damage()
			return oneIf(current != "")
		})
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: "orch_master_damaged_copies", Help: "The damaged logs that are set aside in its data folder."}, func() float64 {
			_, copies := s.Cluster.Damage()
			return float64(copies)
		})
	}
	return m
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (m *metrics) countRequest(r *request) {
	route := map[string]string{"/": "unknown", "/{$}": "/"}[r.Pattern]
	m.requests.WithLabelValues(cmp.Or(route, r.Pattern), strconv.Itoa(r.status)).Inc()
}

func (m *metrics) countResult(_ *store.Tx, _ *proto.Job, outcome *proto.Outcome) {
	m.results.WithLabelValues(outcome.Status.Word()).Inc()
}

func showMetrics(r *request) (any, error) {
	fleet := prometheus.NewRegistry()
	shown := prometheus.Gatherers{r.server.metrics.health, r.server.metrics.registry, fleet}
	if token := r.bearerToken(); token == "" {
		return nil, errNoToken
	} else if r.term == nil {
		// A standby has not read the log, so it cannot know who has been revoked.
		shown = prometheus.Gatherers{r.server.metrics.health}
		if _, err := r.server.Tokens.Read(token); err != nil {
			return nil, err
		}
	} else if err := r.identify(token, ""); err != nil {
		return nil, err
	} else if err := r.measureFleet(fleet); err != nil {
		return nil, err
	}
	promhttp.HandlerFor(shown, promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP(r.w, r.Request)
	return nil, nil
}

// measureFleet counts what the operator may see.
func (r *request) measureFleet(into *prometheus.Registry) error {
	nodes, nodesErr := calls.NodesList.Ask(r.Context(), r.call, &proto.NodesRequest{})
	keys, keysErr := calls.KeysList.Ask(r.Context(), r.call, &proto.Empty{})
	runs, runsErr := calls.RunsList.Ask(r.Context(), r.call, &proto.RunListRequest{})
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return promauto.With(into).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	all, connected := gauge("orch_nodes", "Accepted nodes.", "cluster"), gauge("orch_nodes_connected", "Nodes whose minion is connected.", "cluster")
	rebooting := gauge("orch_nodes_reboot_required", "Nodes that say they need a reboot.", "cluster")
	held := gauge("orch_nodes_held", "Nodes that an operator holds.", "cluster")
	for _, node := range nodes.Nodes {
		held.WithLabelValues(node.Key.Cluster).Add(oneIf(node.Key.Hold != nil))
		all.WithLabelValues(node.Key.Cluster).Inc()
		connected.WithLabelValues(node.Key.Cluster).Add(oneIf(node.Connected))
		rebooting.WithLabelValues(node.Key.Cluster).Add(oneIf(value.Truthy(wire.DecodeDict(node.Grains).At("reboot_required"))))
	}
	waiting := gauge("orch_keys_waiting", "Keys that wait to be accepted.").WithLabelValues()
	for _, key := range keys.Keys {
		waiting.Add(oneIf(key.State == proto.KeyState_KEY_STATE_WAITING))
	}
	kept := gauge("orch_runs", "The runs that are kept.", "status")
	for status := range proto.RunStatus_name {
		kept.WithLabelValues(proto.RunStatus(status).Word())
	}
	for _, run := range runs.Runs {
		kept.WithLabelValues(run.Status.Word()).Inc()
	}
	if r.term.Carried != nil {
		carried := gauge("orch_master_nodes", "The nodes that each master carries.", "master")
		for master, count := range r.term.Carried() {
			carried.WithLabelValues(master).Set(float64(count))
		}
	}
	gauge("orch_master_disk_full", "1 while new jobs are refused for want of room.").WithLabelValues().Set(oneIf(r.term.Store.RoomForJob() != nil))
	return cmp.Or(nodesErr, keysErr, runsErr)
}

func showHealth(r *request) (any, error) {
	health := value.NewDict("status", r.server.role())
	if r.server.Cluster != nil {
		damage, copies := r.server.Cluster.Damage()
		health.Set("peers", r.server.Cluster.Peers())
		document.WithAny(health, "damaged", damage != "", "damaged_copies", copies)
	}
	return health, nil
}

// showReadiness passes the log's fence, so a master that has been replaced and does not know it yet is not ready.
func showReadiness(r *request) (any, error) {
	if r.term == nil || r.term.Store.Update(func(*store.Tx) error { return nil }) != nil {
		r.status = http.StatusServiceUnavailable
	}
	return showHealth(r)
}

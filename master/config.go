package master

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/master/internal/backup"
	"orch/master/internal/content"
	"orch/master/internal/notify"
	"orch/master/internal/stores"
	"orch/states"
)

// Config is what a master needs. Only DataDir is required.
type Config struct {
	// DataDir holds the CA, the log and the snapshots.
	DataDir string
	// Listen is HOST:PORT. The default is port 4505 on every address.
	Listen string
	// States are laid over the shipped tree. Each is a folder or a git+ address, after ENVIRONMENT= if it is in only one.
	// Where two hold the same file, the first wins, as for Pillar.
	States []string
	Pillar []string
	// GitTimeout is how long a job waits for a remote, and GitInterval how often one is fetched unasked.
	GitTimeout, GitInterval time.Duration
	// SecretEnvs holds the patterns of the environments that may have secrets. Nil means base.
	SecretEnvs []string
	Stores     Stores
	// Optional are those of States and Pillar that nobody asked for. They may be absent until the master has seen them.
	Optional []string
	// Ignore holds the patterns of names that are no part of either tree. Nil means the litter of editors and version control.
	Ignore []string
	// Roles may be named in targets even while no node has them.
	Roles []string
	// NodeGroups maps the names that N@ takes to targets.
	NodeGroups map[string]string
	// HarmlessGrains may be matched by the pillar's top file. Nil means facts about the OS.
	HarmlessGrains []string
	// SigningPolicies is the file that says which nodes may have which certificates. Without it, none may.
	SigningPolicies string
	// HostNode is the node that this master runs on, for when its machine ID does not tell.
	HostNode string
	// ReachTimeout is how long a node may take to answer before it is unreachable. The default is 1.5 s.
	ReachTimeout time.Duration
	// LogArguments puts the arguments of jobs, and the refusals that may quote them, in Log.
	LogArguments bool
	Log          zerolog.Logger
	// Ready, if set, is called once the master serves, or in a cluster stands by.
	Ready func()
	// Peers makes this master one of a cluster. It maps the names of three or five masters,
	// this one among them, to the HOST or HOST:PORT where the others reach each.
	Peers map[string]string
	// Name is this master's in Peers. The default is the host's.
	Name string
	// PeerListen is HOST:PORT, for the other masters. The default is Listen's host, with this master's port in Peers.
	PeerListen string
	// HTTPListen is HOST:PORT, for the API, the metrics and the web page. Without it there is no HTTP.
	HTTPListen string
	// HTTPCert and HTTPKey are PEM files. Without them, the master signs a certificate itself.
	HTTPCert, HTTPKey string
	// HTTPURL is where browsers reach HTTP, if not at the host's name and HTTPListen's port.
	HTTPURL string
	OIDC    OIDC
	// Webhooks is the file that lists the receivers of notifications. Without it there are none.
	Webhooks string
	// LostAfter is how long a node may be away before they are told. The default is two minutes.
	LostAfter time.Duration

	folders  *content.Trees   // set by check
	stores   *stores.Stores   // likewise
	webhooks []notify.Webhook // likewise
}

// DefaultHarmlessGrains returns those that only describe a node's system.
func DefaultHarmlessGrains() []string {
	return []string{"os", "os_family", "osrelease", "osmajorrelease", "oscodename", "osfinger", "osarch", "kernel", "cpuarch", "init", "virtual"}
}

func (c Config) path(name string) string { return filepath.Join(c.DataDir, name) }

func (c Config) ready() {
	if c.Ready != nil {
		c.Ready()
	}
}

func (c Config) trees() content.Config {
	return content.Config{Dir: c.path(backup.Snapshots), Trees: c.folders, Shipped: states.FS(), Stores: c.stores, SecretEnvs: c.SecretEnvs, Log: c.Log}
}

func (c *Config) check() error {
	if c.DataDir == "" {
		return errors.New("the master needs a --data-dir")
	} else if c.ReachTimeout < 0 {
		return errors.New("reach-timeout cannot be negative")
	}
	for _, role := range c.Roles {
		if err := target.ValidateRole(role); err != nil {
			return fmt.Errorf("roles: %w", err)
		}
	}
	for name, expression := range c.NodeGroups {
		if _, err := target.Parse(expression, c.NodeGroups); err != nil {
			return fmt.Errorf("the node group %s: %w", name, err)
		}
	}
	if c.HarmlessGrains == nil {
		c.HarmlessGrains = DefaultHarmlessGrains()
	}
	// A host with no name can still be a single master.
	host, _ := os.Hostname()
	c.Listen, c.Name = cmp.Or(c.Listen, ":"+wire.DefaultPort), cmp.Or(c.Name, host)
	return cmp.Or(c.checkSources(), c.checkPeers(), c.checkHTTP(), c.readWebhooks())
}

func (c *Config) readWebhooks() (err error) {
	c.LostAfter = cmp.Or(c.LostAfter, 2*time.Minute)
	if c.LostAfter < time.Second {
		return errors.New("lost-after must be 1s or more")
	}
	c.webhooks, err = notify.ReadWebhooks(c.Webhooks)
	return err
}

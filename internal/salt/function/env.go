package function

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"

	"orch/internal/salt/jinja"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/target"
	"orch/internal/salt/tree/stamp"
	"orch/internal/salt/value"
	"orch/proto"
)

// Env is what one job, or one rendering on the master, can see and reach. It may
// be copied to vary a field. Templates can change Grains and Pillar in place, so
// whoever makes an Env hands it copies.
type Env struct {
	ID string
	// Job is the ID of the job, and "" where there is no master.
	Job    string
	Grains *value.Dict
	// Pillar is empty while PillarErr is set, so a function reads it through [Env.ReadPillar].
	Pillar *value.Dict
	// PillarErr is why the pillar did not render. No state runs while it is set.
	PillarErr error
	// Secrets is masked in everything that leaves the job.
	Secrets *secret.Set
	// Reported follows what other nodes have reported, and on the master the grains too.
	Reported *reported.Set
	// Sealed is set while a pillar with encrypted values is rendered.
	Sealed jinja.Sealed
	// Vault is set while a pillar is rendered on the master, which alone decrypts.
	Vault Vault
	// Environment is nil where there can be none but base.
	Environment *proto.Environment
	// Fleeting, if set, is told when a template reads what may differ next time: the clock, chance, the mine or who is up.
	Fleeting func()
	// Unmasked is set for a job whose return is shown to nobody and used as data. A failure is masked all the same.
	Unmasked bool
	// Files is the tree behind salt://. It may also be a [Hasher].
	Files fs.FS
	// InPillar is set while Files is the pillar's tree.
	InPillar bool
	// Templates keeps parsed templates, and may be nil.
	Templates *jinja.Cache
	// Groups holds the node groups that N@ names.
	Groups target.Groups
	// SelfNamed is as in [target.Node].
	SelfNamed bool
	// CheckExclusions refuses a target with an unknown name under `not`. It is nil where there is no master to ask.
	CheckExclusions func(*target.Expr) error
	// Test is set while nothing may change the node.
	Test bool
	// Showing is set beside Test while states are only shown. Templates are then not told of a test.
	Showing   bool
	Functions Table
	// Python is nil where the tree's Python may not run.
	Python Python
	// UnassignedRoles are those in the node's own grain that the master has not given it.
	UnassignedRoles []string
	// Warnings are shown with a run of states.
	Warnings []string
	// Missing, if set, is asked for a function that is not in Functions. It returns
	// false when it does not know the name either.
	Missing func(env *Env, name string) (Func, bool, error)
	Log     zerolog.Logger
	// Memo keeps what modules have looked up, for as long as the job lasts.
	Memo *sync.Map
	// Sums keeps the hashes of large files from one job to the next, and may be nil.
	Sums *lru.Cache[SumKey, string]
	// Mine is nil where there is no master to ask.
	Mine Mine
	// Witness is nil unless a state looks for a review.
	Witness Witness
	// Deferred is nil outside a run of states.
	Deferred Deferred
	// Node is nil on the master.
	Node Node
}

// SumKey names one kind of hash of a file as it once was.
type SumKey struct {
	File stamp.Stamp
	Kind string
}

// Hasher is a tree that knows a file's SHA-256, in hex, without reading it.
type Hasher interface {
	Hash(name string) (string, error)
}

// Mine is the data that nodes publish for each other.
type Mine interface {
	// Get returns what the nodes that match a target published under name, by node ID.
	Get(ctx context.Context, expression, name string) (*value.Dict, error)
	// Send publishes data under name for this node.
	Send(ctx context.Context, name string, data any) error
	// Delete withdraws what this node published under name.
	Delete(ctx context.Context, name string) error
}

// Node is the minion that a job runs on.
type Node interface {
	// SetGrain stores a top-level grain for good. The caller updates Env.Grains.
	SetGrain(key string, v any) error
	// DeleteGrain forgets a grain that SetGrain stored.
	DeleteGrain(key string) error
	// CacheDir is a private folder for downloads, which outlasts the job.
	CacheDir() string
	// RebootCommand is the shell command that reboots this node.
	RebootCommand() string
	// AfterJob runs action once the job's result is safe. It is for what ends the
	// minion: a reboot, or a restart of its own service.
	AfterJob(action func(context.Context) error)
}

// ReadPillar returns the pillar, or why there is none.
func (e *Env) ReadPillar() (*value.Dict, error) {
	if e.PillarErr != nil {
		return nil, fmt.Errorf("the pillar failed to render: %w", e.PillarErr)
	}
	return e.Pillar, nil
}

// RefuseSecrets returns an error if data that others will see holds a secret. To mask it would be to give them wrong data.
// audience says who sees it.
func (e *Env) RefuseSecrets(audience string, data ...any) error {
	// Within also finds the number that a secret becomes when a template copies it unquoted.
	if all := value.NewList(data...); e.Secrets.HeldIn(all) || len(e.Secrets.Within(all)) > 0 {
		return fmt.Errorf("it holds the text of a secret, and %s; leave that part out, or change a secret that is an ordinary word", audience)
	}
	return nil
}

// Published returns what the nodes that match a target have published in the mine under name, by node ID.
func (e *Env) Published(ctx context.Context, expression, name string) (*value.Dict, error) {
	if e.Fleeting != nil {
		e.Fleeting()
	}
	published, err := e.Mine.Get(ctx, expression, name)
	marked := value.NewDict()
	for id, data := range published.All() {
		marked.Set(id, e.Reported.Mark(data))
	}
	return marked, err
}

// Opts returns the settings that Salt's templates know as opts.
func (e *Env) Opts() *value.Dict {
	program, files := "salt-minion", "remote"
	if e.Mine == nil {
		program, files = "salt-call", "local"
	}
	saltenv, pillarenv := e.chosenEnvironment()
	opts := value.NewDictFor(10)
	opts.SetPairs("id", e.ID, "test", e.Test && !e.Showing, "saltenv", saltenv, "pillarenv", pillarenv,
		"__cli", program, "file_client", files, "renderer", "jinja|yaml", "hash_type", "sha256")
	if e.Node != nil {
		opts.Set("cachedir", e.Node.CacheDir())
	}
	if node, hasMaster := e.Node.(interface{ Master() string }); hasMaster {
		opts.Set("master", node.Master())
	}
	return opts
}

// ErrNoFunction is in the error for a name that nothing provides.
var ErrNoFunction = errors.New("there is no function")

// FindBuiltIn is [Env.Find] without the tree's Python.
func (e *Env) FindBuiltIn(name string) (Func, error) {
	if f, found := e.Functions[name]; found {
		return f, nil
	}
	if e.Missing != nil {
		if f, found, err := e.Missing(e, name); found || err != nil {
			return f, err
		}
	}
	return Func{}, noFunctionError{name, e.Functions}
}

// noFunctionError looks for the nearest name only when it is shown, because templates often just ask `name in salt`.
type noFunctionError struct {
	name  string
	known Table
}

func (e noFunctionError) Error() string {
	return fmt.Sprintf("%v %q%s", ErrNoFunction, e.name, suggest.Hint(e.name, e.known.Names()))
}

func (noFunctionError) Is(target error) bool { return target == ErrNoFunction }

// Call runs the function called name.
func (e *Env) Call(ctx context.Context, name string, positional []any, keywords *value.Dict) (any, error) {
	f, err := e.Find(name)
	if err != nil {
		return nil, err
	}
	return f.Call(ctx, e, positional, keywords)
}

package api

import (
	"context"
	"errors"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/access"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// operations is everything that an operator may call. Each line names the rule that it is under.
func (a *API) operations() map[wire.Method]operation {
	return map[wire.Method]operation{
		wire.TokenCreate:  changes(admins, a.tokenCreate),
		wire.TokenConfirm: changes(admins, a.tokenConfirm),
		wire.TokenList:    reads(admins, listing(a.Fleet.Tokens)),
		wire.TokenDelete:  changes(admins, a.tokenDelete),
		wire.KeysList:     reads(a.coveredKeys, listing(a.Fleet.Keys)),
		wire.KeysAccept:   changes(admins, anonymous(a.Fleet.Accept)),
		wire.KeysReject:   changes(admins, a.keysReject),
		wire.KeysDelete:   changes(admins, a.keysDelete),
		wire.NodesList:    reads(a.coveredNodes, a.nodesList),
		wire.NodesSet:     changes(admins, plain(a.Fleet.Assign)),

		wire.JobsStart:  starts(a.allowedJob, a.jobsStart),
		wire.JobsWait:   reads(a.ownReturns, anonymous(a.Jobs.Progress)),
		wire.JobsList:   reads(ownArguments, a.jobsList),
		wire.JobsKill:   changes(a.ownJob, a.jobsKill),
		wire.EventsWait: reads(bareEvents, a.eventsWait),

		wire.SchedulesList: reads(admins, anonymous(a.Triggers.List)),
		wire.TreeProgress:  reads(everyone, anonymous(a.Content.Progress)),
		wire.DriftList:     reads(a.coveredDrift, a.driftList),

		wire.RunsPreview:    reads(a.allowedPreview, a.runsPreview),
		wire.RunsStart:      changes(a.allowedRun, a.runsStart),
		wire.RunsList:       reads(bareRuns, anonymous(a.Runs.List)),
		wire.RunsWait:       reads(a.allowedDetails, anonymous(a.Runs.Wait)),
		wire.RunsPause:      changes(a.allowedOrder, signed(a.Runs.Pause)),
		wire.RunsResume:     changes(a.allowedOrder, signed(a.Runs.Resume)),
		wire.RunsApprove:    changes(a.allowedOrder, signed(a.Runs.Approve)),
		wire.RunsAbort:      changes(a.allowedOrder, signed(a.Runs.Abort)),
		wire.MigrationsList: reads(a.allowedMigrations, anonymous(a.Runs.Migrations)),
		wire.AddonsPlan:     reads(a.allowedAddons, anonymous(a.addonsPlan)),

		wire.OperatorsAdd:     changes(admins, plain(a.Fleet.AddOperator)),
		wire.OperatorsSet:     changes(admins, a.operatorsSet),
		wire.OperatorsAllow:   changes(admins, plain(a.Fleet.AddRules)),
		wire.OperatorsRevoke:  changes(admins, a.operatorsRevoke),
		wire.OperatorsConfirm: changes(admins, plain(a.Fleet.ConfirmOperator)),
		wire.OperatorsList:    reads(onlyItself, listing(a.Fleet.Operators)),
		wire.AuditList:        reads(admins, plain(a.Audit.List)),
		wire.MastersList:      reads(admins, anonymous(a.Masters)),
		wire.HTTPToken:        changes(everyone, a.httpToken),

		wire.SecretRecipient: reads(everyone, listing(a.Keyring.Recipient)),
		wire.SecretImportKey: changes(admins, plain(a.Keyring.Import)),
		wire.KeysRotate:      changes(admins, a.keysRotate),
		wire.CAShow:          reads(everyone, a.caShow),
		wire.CAPrepare:       changes(admins, a.caPrepare),
		wire.CASwitch:        changes(admins, a.caSwitch),
	}
}

// operation is a handler under its rule. Only reads, changes and starts make one.
type operation struct {
	handle  func(context.Context, *caller, []byte) (protobuf.Message, error)
	audited bool // also when it is not refused
}

// caller is an operator during one call.
type caller struct {
	access.Grant
	store *store.Store
	entry *proto.AuditEntry
	// withoutArguments is entry's request for the master's own log, if it has arguments.
	withoutArguments string
	// record puts entry, as it stands, in the audit log.
	record func(*store.Tx)
	// nodes is set by a rule that has resolved the request's target, so that the handler acts on the nodes that were checked.
	nodes []*fleet.Node
}

type handler[Request, Response any] = func(context.Context, *caller, Request) (Response, error)

// rule stands between a handler and an operator who is no administrator. It may refuse
// before it calls answer, and may leave things out of what that returns.
type rule[Request, Response any] = func(ctx context.Context, c *caller, request Request, answer func() (Response, error)) (Response, error)

// reads makes an operation that changes nothing. It is audited only when it is refused.
func reads[R any, Request message[R], Response protobuf.Message](allow rule[Request, Response], handle handler[Request, Response]) operation {
	return operation{handle: func(ctx context.Context, c *caller, body []byte) (protobuf.Message, error) {
		request, err := decode[R, Request](body)
		if err != nil {
			return nil, err
		}
		noteRequest(c.entry, request)
		c.withoutArguments = withoutArguments(request)
		if c.Admin {
			return handle(ctx, c, request)
		}
		return allow(ctx, c, request, func() (Response, error) { return handle(ctx, c, request) })
	}}
}

// starts makes an operation whose handler calls record inside its own transaction, which saves a commit.
func starts[R any, Request message[R], Response protobuf.Message](allow rule[Request, Response], handle handler[Request, Response]) operation {
	return operation{handle: reads(allow, handle).handle, audited: true}
}

// changes makes an operation that is in the audit log before it does anything.
func changes[R any, Request message[R], Response protobuf.Message](allow rule[Request, Response], handle handler[Request, Response]) operation {
	return starts(allow, func(ctx context.Context, c *caller, request Request) (Response, error) {
		c.store.Submit(c.record)
		return handle(ctx, c, request)
	})
}

// Operate answers a call of the operator who has proved to hold a key. It knows nothing of the bus.
func (a *API) Operate(ctx context.Context, public string, method wire.Method, body []byte) (response protobuf.Message, err error) {
	pass := a.Store.Fence()
	defer func() {
		if replaced := pass(); replaced != nil {
			response, err = nil, replaced
		}
	}()
	// Looked up for each call, so that a change of its rules holds at once.
	operator := a.Fleet.Operator(public)
	if operator == nil || operator.RevokedMs != 0 {
		return nil, errRevoked
	} else if err := fleet.Barred(operator); err != nil {
		return nil, access.Unknown(err.Error())
	}
	return a.operate(ctx, operator, method, body)
}

func (a *API) operate(ctx context.Context, operator *proto.Operator, method wire.Method, body []byte) (response protobuf.Message, err error) {
	c := &caller{Grant: access.Grant{Operator: operator, Parse: a.Fleet.ParseRule}, store: a.Store, entry: &proto.AuditEntry{Who: operator.Name, Call: string(method)}}
	var recorded *proto.AuditEntry
	c.record = func(tx *store.Tx) {
		a.Audit.Record(tx, c.entry)
		recorded = protobuf.CloneOf(c.entry)
	}
	operation, known := a.operators[method]
	if known {
		response, err = operation.handle(ctx, c, body)
	} else {
		err = errNoCall(method, wire.Operator)
	}
	// The caller of one that was cut short asks again.
	if refused := err != nil && ctx.Err() == nil && !errors.Is(err, wire.ErrUnavailable); refused {
		c.entry.Refusal = err.Error()
	} else if err != nil || !operation.audited {
		return response, err
	} else {
		noteResponse(c.entry, response)
	}
	if !protobuf.Equal(recorded, c.entry) {
		a.Store.Submit(c.record)
	}
	a.Audit.Tell(c.entry, c.withoutArguments)
	return response, err
}

// plain makes a handler of a function that needs only the request.
func plain[Request, Response any](f func(Request) (Response, error)) handler[Request, Response] {
	return func(_ context.Context, _ *caller, request Request) (Response, error) { return f(request) }
}

// listing makes a handler of a function that needs nothing.
func listing[Response any](f func() (Response, error)) handler[*proto.Empty, Response] {
	return func(context.Context, *caller, *proto.Empty) (Response, error) { return f() }
}

// anonymous makes a handler of a function that need not know who calls.
func anonymous[Request, Response any](f func(context.Context, Request) (Response, error)) handler[Request, Response] {
	return func(ctx context.Context, _ *caller, request Request) (Response, error) { return f(ctx, request) }
}

// signed makes a handler of a function that takes the operator's name.
func signed[Request, Response any](f func(context.Context, string, Request) (Response, error)) handler[Request, Response] {
	return func(ctx context.Context, c *caller, request Request) (Response, error) {
		return f(ctx, c.Name, request)
	}
}

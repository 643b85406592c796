package wire

// Method names a call to the master.
type Method string

// More fetches a further part of a large answer. Any peer but a stranger may call it.
const More Method = "more"

// Alive is a node's sign of life, which the bus takes itself.
const Alive Method = "alive"

// Enrol is all that a stranger may call.
const Enrol Method = "enrol"

// What a node may call.
const (
	Hello      Method = "hello"
	Grains     Method = "grains"
	Hooks      Method = "hooks"
	Heartbeat  Method = "heartbeat"
	JobOffer   Method = "job.offer"
	JobStart   Method = "job.start"
	JobResult  Method = "job.result"
	Context    Method = "context"
	File       Method = "file"
	MineGet    Method = "mine.get"
	MineSend   Method = "mine.send"
	EventSend  Method = "event.send"
	Sign       Method = "sign"
	NewKey     Method = "key.new"
	OwnCall    Method = "call"
	Exclusions Method = "target.exclusions"
)

// What an operator may call.
const (
	TokenCreate    Method = "token.create"
	TokenList      Method = "token.list"
	TokenDelete    Method = "token.delete"
	TokenConfirm   Method = "token.confirm"
	KeysList       Method = "keys.list"
	KeysAccept     Method = "keys.accept"
	KeysReject     Method = "keys.reject"
	KeysDelete     Method = "keys.delete"
	NodesList      Method = "nodes.list"
	NodesSet       Method = "nodes.set"
	JobsStart      Method = "jobs.start"
	JobsWait       Method = "jobs.wait"
	JobsList       Method = "jobs.list"
	JobsKill       Method = "jobs.kill"
	EventsWait     Method = "events.wait"
	RunsPreview    Method = "runs.preview"
	RunsStart      Method = "runs.start"
	RunsList       Method = "runs.list"
	RunsWait       Method = "runs.wait"
	RunsPause      Method = "runs.pause"
	RunsResume     Method = "runs.resume"
	RunsApprove    Method = "runs.approve"
	RunsAbort      Method = "runs.abort"
	MigrationsList Method = "migrations.list"
	MastersList    Method = "masters.list"
	AddonsPlan     Method = "addons.plan"
	SchedulesList  Method = "schedules.list"
	DriftList      Method = "drift.list"
	TreeProgress   Method = "tree.progress"
)

// What an operator may call about operators, keys and secrets.
const (
	OperatorsAdd     Method = "operators.add"
	OperatorsSet     Method = "operators.set"
	OperatorsAllow   Method = "operators.allow"
	OperatorsRevoke  Method = "operators.revoke"
	OperatorsConfirm Method = "operators.confirm"
	OperatorsList    Method = "operators.list"
	AuditList        Method = "audit.list"
	SecretRecipient  Method = "secret.recipient"
	SecretImportKey  Method = "secret.import_key"
	KeysRotate       Method = "keys.rotate"
	CAShow           Method = "ca.show"
	CAPrepare        Method = "ca.prepare"
	CASwitch         Method = "ca.switch"
	HTTPToken        Method = "http.token"
)

// Lane is where a call of the method goes when it is small.
func (m Method) Lane() Lane {
	switch m {
	case More, JobOffer, Context, File, MineGet, MineSend, Sign, OwnCall:
		return Bulk
	}
	return Control
}

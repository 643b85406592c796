package calls

import "orch/proto"

// Each line is who may make the call, its request and its answer, its name on the bus, its traits and its audit line.

// Tokens, keys and nodes.
var (
	TokenCreate  = forAdmins[*proto.TokenCreateRequest, *proto.TokenCreateResponse]("token.create", Changes, tokenLine)
	TokenList    = forAdmins[*proto.Empty, *proto.TokenList]("token.list", Reads, noLine)
	TokenDelete  = forAdmins[*proto.Name, *proto.Empty]("token.delete", Changes, nameLine)
	TokenConfirm = forAdmins[*proto.Name, *proto.Empty]("token.confirm", Changes, nameLine)
	KeysList     = byRules[*proto.Empty, *proto.KeyList]("keys.list", Reads, noLine)
	KeysAccept   = forAdmins[*proto.Assignment, *proto.Key]("keys.accept", Changes, assignmentLine)
	KeysReject   = forAdmins[*proto.Name, *proto.Key]("keys.reject", Changes, nameLine)
	KeysDelete   = forAdmins[*proto.Name, *proto.Key]("keys.delete", Changes, nameLine)
	NodesList    = byRules[*proto.NodesRequest, *proto.NodeList]("nodes.list", Reads, targetLine)
	NodesSet     = forAdmins[*proto.Assignment, *proto.Key]("nodes.set", Changes, assignmentLine)
)

// Jobs.
var (
	JobsStart    = byRules[*proto.JobRequest, *proto.JobRef]("jobs.start", AuditsItself|ReadsTree, jobLine)
	JobsWait     = byRules[*proto.JobWaitRequest, *proto.JobProgress]("jobs.wait", Reads|Waits, noLine)
	JobsList     = byRules[*proto.JobListRequest, *proto.JobList]("jobs.list", Reads, noLine)
	JobsKill     = byRules[*proto.Name, *proto.Empty]("jobs.kill", Changes, nameLine)
	TreeProgress = forEveryone[*proto.Empty, *proto.Name]("tree.progress", Reads, noLine)
)

// Events, schedules and drift.
var (
	EventsWait    = byRules[*proto.EventsRequest, *proto.EventsResponse]("events.wait", Reads|Waits|OutlastsReboot, noLine)
	SchedulesList = forAdmins[*proto.Empty, *proto.ScheduleList]("schedules.list", Reads|ReadsTree, noLine)
	DriftList     = byRules[*proto.DriftRequest, *proto.DriftList]("drift.list", Reads, targetLine)
)

// Order is a call that steers a run.
type Order = Ruled[*proto.RunOrder, *proto.RunOrderResponse]

// Runs.
var (
	RunsPreview    = byRules[*proto.RunRequest, *proto.RunPreview]("runs.preview", Reads|ReadsTree, runLine)
	RunsStart      = byRules[*proto.RunRequest, *proto.RunStartResponse]("runs.start", Changes|ReadsTree|OutlastsReboot, runLine)
	RunsList       = byRules[*proto.RunListRequest, *proto.RunList]("runs.list", Reads, noLine)
	RunsWait       = byRules[*proto.RunWaitRequest, *proto.RunProgress]("runs.wait", Reads|Waits|OutlastsReboot, noLine)
	RunsPause      = byRules[*proto.RunOrder, *proto.RunOrderResponse]("runs.pause", Changes, orderLine)
	RunsResume     = byRules[*proto.RunOrder, *proto.RunOrderResponse]("runs.resume", Changes|ReadsTree, orderLine)
	RunsApprove    = byRules[*proto.RunOrder, *proto.RunOrderResponse]("runs.approve", Changes, orderLine)
	RunsAbort      = byRules[*proto.RunOrder, *proto.RunOrderResponse]("runs.abort", Changes, orderLine)
	MigrationsList = byRules[*proto.MigrationsRequest, *proto.MigrationList]("migrations.list", Reads|ReadsTree, noLine)
	AddonsPlan     = byRules[*proto.AddonsRequest, *proto.AddonPlan]("addons.plan", Reads|ReadsTree, noLine)
)

// Operators and masters.
var (
	OperatorsAdd     = forAdmins[*proto.Operator, *proto.Operator]("operators.add", Changes, grantLine)
	OperatorsSet     = forAdmins[*proto.Operator, *proto.Operator]("operators.set", Changes, grantLine)
	OperatorsAllow   = forAdmins[*proto.Operator, *proto.Operator]("operators.allow", Changes, grantLine)
	OperatorsRevoke  = forAdmins[*proto.Name, *proto.Operator]("operators.revoke", Changes, nameLine)
	OperatorsConfirm = forAdmins[*proto.Name, *proto.Operator]("operators.confirm", Changes, nameLine)
	OperatorsList    = byRules[*proto.Empty, *proto.OperatorList]("operators.list", Reads, noLine)
	AuditList        = forAdmins[*proto.AuditRequest, *proto.AuditList]("audit.list", Reads, noLine)
	MastersList      = forAdmins[*proto.Empty, *proto.MasterList]("masters.list", Reads, noLine)
	HTTPToken        = forEveryone[*proto.HTTPTokenRequest, *proto.HTTPToken]("http.token", Changes, lifetimeLine)
)

// The keys of secrets, of nodes and of the CA.
var (
	SecretRecipient = forEveryone[*proto.Empty, *proto.Text]("secret.recipient", Reads, noLine)
	SecretImportKey = forAdmins[*proto.Text, *proto.Text]("secret.import_key", Changes, noLine)
	KeysRotate      = forAdmins[*proto.NodesRequest, *proto.KeyList]("keys.rotate", Changes, targetLine)
	CAShow          = forEveryone[*proto.Empty, *proto.AuthorityInfo]("ca.show", Reads, noLine)
	CAPrepare       = forAdmins[*proto.Empty, *proto.AuthorityInfo]("ca.prepare", Changes, noLine)
	CASwitch        = forAdmins[*proto.Name, *proto.AuthorityInfo]("ca.switch", Changes, nameLine)
)

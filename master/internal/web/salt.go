package web

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"time"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/master/internal/access"
	"orch/proto"
)

// salt-api's protocol, as its rest_cherrypy speaks it. A request is a list of commands, which Salt calls lowstate.

const (
	sessionLifetime = 12 * time.Hour
	sessionCookie   = "session_id"
	mostCommands    = 100
)

func saltClients() []string {
	return []string{"local", "local_async", "local_batch", "local_subset", "runner"}
}

func saltWelcome(r *request) (any, error) {
	if strings.Contains(r.Header.Get("Accept"), "text/html") {
		r.status = http.StatusFound
		http.Redirect(r.w, r.Request, "ui/", r.status)
		return nil, nil
	}
	return r.saltAnswer(value.NewDict("return", "Welcome", "clients", value.ListOf(saltClients())))
}

// saltAnswer answers in YAML if that is asked for, as Salt's own examples do.
func (r *request) saltAnswer(answer any) (any, error) {
	if accept := r.Header.Get("Accept"); !strings.Contains(accept, "application/x-yaml") || strings.Contains(accept, "application/json") {
		return answer, nil
	}
	text, err := value.JSON(answer)
	if err != nil {
		return nil, err
	} else if answer, err = value.ParseJSON(text); err != nil {
		return nil, err
	}
	yaml, err := saltyaml.Dump(answer, saltyaml.DumpOptions{Width: -1})
	if err == nil {
		r.write("application/x-yaml", []byte(yaml))
	}
	return nil, err
}

func errContentType(kind string) error {
	return refuse(http.StatusUnsupportedMediaType, "the Content-Type must be application/json or application/x-www-form-urlencoded, not %.60q", kind)
}

// commands returns at least one.
func (r *request) commands() (commands []*value.Dict, err error) {
	body, err := r.body()
	if err != nil {
		return nil, err
	}
	var parsed any
	switch kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind {
	case "application/x-www-form-urlencoded":
		parsed, err = parseForm(string(body))
	case "application/json", "text/plain":
		parsed, err = parseJSON(body)
	default:
		err = errContentType(kind)
	}
	items, isList := value.Items(parsed)
	switch {
	case err != nil:
		return nil, err
	case r.URL.RawQuery != "":
		return nil, errQuery
	case !isList:
		items = []any{parsed}
	case len(items) == 0 || len(items) > mostCommands:
		return nil, fmt.Errorf("a request holds from 1 to %d commands, and this one has %d", mostCommands, len(items))
	}
	for _, item := range items {
		command, isDict := item.(*value.Dict)
		if !isDict {
			return nil, fmt.Errorf("a command is a JSON object, not a %s", value.TypeName(item))
		}
		commands = append(commands, command)
	}
	return commands, nil
}

// credentials are how a command says who sends it. The password is a token, whatever the eauth.
type credentials struct{ username, token, eauth string }

// takeCredentials removes them, so that no function gets one as an argument.
func takeCredentials(command *value.Dict) credentials {
	take := func(key string) string {
		v, _ := command.Delete(key)
		text, _ := v.(string)
		return text
	}
	return credentials{username: take("username"), token: cmp.Or(take("token"), take("password")), eauth: take("eauth")}
}

func (r *request) signIn(given credentials) error {
	if given.token == "" {
		return access.Unknown("there is no password or token; the password is what `orchctl http token` prints")
	}
	return r.identify(given.token, given.username)
}

// session returns a token that does not outlast the one it was asked for with. nameKey differs between Salt's two routes.
func (r *request) session(nameKey string) (*value.Dict, error) {
	commands, err := r.commands()
	if err != nil {
		return nil, err
	}
	given := takeCredentials(commands[0])
	if err := r.signIn(given); err != nil {
		return nil, err
	}
	start := time.Now()
	issued, err := r.exchangeToken(proto.Session_SALT_API)
	return value.NewDict("token", r.server.Tokens.Issue(issued), "start", float64(start.UnixMilli())/1000, "expire", float64(issued.Expires.UnixMilli())/1000,
		nameKey, r.operator.GetName(), "eauth", given.eauth), err
}

func saltLogin(r *request) (any, error) {
	session, err := r.session("user")
	if err != nil {
		return nil, err
	}
	perms := value.NewList()
	if r.operator.Admin {
		perms.Append(".*", "@runner")
	}
	for _, rule := range r.operator.Rules {
		perms.Append(value.NewDict(rule.Target, value.ListOf(rule.Functions)))
	}
	session.Set("perms", perms)
	token := value.Str(session.At("token"))
	r.w.Header().Set("X-Auth-Token", token)
	r.setCookie(sessionCookie, token, sessionLifetime, http.SameSiteStrictMode)
	return r.saltAnswer(value.NewDict("return", value.NewList(session)))
}

func saltToken(r *request) (any, error) {
	session, err := r.session("name")
	if err != nil {
		return nil, err
	}
	return r.saltAnswer(value.NewList(session))
}

func saltSession(r *request) (any, error) { return r.returnsOf(signedInAlready) }

func saltRun(r *request) (any, error) {
	returns, err := r.returnsOf(r.signIn)
	if err != nil {
		return nil, err
	}
	return r.saltAnswer(returns)
}

func signedInAlready(credentials) error { return nil }

func (r *request) returnsOf(signIn func(credentials) error) (any, error) {
	commands, err := r.commands()
	if err != nil {
		return nil, err
	}
	returns, err := r.execute(commands, signIn)
	if err != nil {
		return nil, err
	} else if len(r.hiddenFailures) > 0 {
		returns.Append(failureEntry(r.hiddenFailures))
	}
	return value.NewDict("return", returns), nil
}

// action is a command that has been read. It returns its entries of the answer.
type action func(*request) ([]any, error)

// execute reads every command before it starts the first.
func (r *request) execute(commands []*value.Dict, signIn func(credentials) error) (_ *value.List, err error) {
	located := func(i, ran int, err error) error {
		if len(commands) == 1 {
			return err
		}
		return fmt.Errorf("command %d of %d, with %d done before it: %w", i+1, len(commands), ran, err)
	}
	senders, actions := make([]credentials, len(commands)), make([]action, len(commands))
	for i, command := range commands {
		senders[i] = takeCredentials(command)
		if err = signIn(senders[i]); err == nil {
			actions[i], err = readCommand(command)
		}
		if err != nil {
			return nil, located(i, 0, err)
		}
	}
	returns := value.NewList()
	for i, act := range actions {
		var entries []any
		if err = signIn(senders[i]); err == nil {
			r.position = i
			entries, err = act(r)
		}
		if err != nil {
			return nil, located(i, i, err)
		}
		returns.Append(entries...)
	}
	return returns, nil
}

func readCommand(command *value.Dict) (action, error) {
	// These say how long Salt's own client waits, and what it prints.
	for _, key := range []string{"gather_job_timeout", "http_timeout", "expect_minions", "metadata", "show_jid", "show_timeout", "verbose"} {
		command.Delete(key)
	}
	switch client, _ := command.Delete("client"); value.Str(client) {
	case "local", "local_async", "local_batch", "local_subset":
		return readLocal(value.Str(client), command)
	case "runner":
		return readRunner(command)
	default:
		return nil, fmt.Errorf("the client is one of %s, not %.60s", strings.Join(saltClients(), ", "), value.Repr(client))
	}
}

// readArguments reads a command's arg as a command line. In its kwarg only the mark of a secret is read, as JSON has no tags.
func readArguments(arg []any, kwarg *value.Dict) (saltyaml.Arguments, error) {
	var secrets []string
	takeSecrets(kwarg, &secrets)
	arguments, err := saltyaml.ParseArgList(arg, kwarg, true)
	arguments.Secrets = append(arguments.Secrets, secrets...)
	return arguments, err
}

// takeSecrets returns v with the mark taken off each text that has it, and adds those texts to secrets.
func takeSecrets(v any, secrets *[]string) any {
	switch v := v.(type) {
	case string:
		if literal, marked := strings.CutPrefix(v, "!secret "); marked {
			*secrets = append(*secrets, literal)
			return literal
		}
	case *value.List:
		for i, item := range v.Items {
			v.Items[i] = takeSecrets(item, secrets)
		}
	case *value.Dict:
		for _, key := range v.Keys() {
			v.Set(key, takeSecrets(v.At(key), secrets))
		}
	}
	return v
}

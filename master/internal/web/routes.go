package web

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"

	"orch/internal/rpc/calls"
	"orch/internal/salt/function/args"
)

//go:embed openapi.yaml page
var files embed.FS

// routes is all that the server answers, beside the page's files. A test holds openapi.yaml to it.
func routes() map[string]methods {
	const get, head, post = http.MethodGet, http.MethodHead, http.MethodPost
	return map[string]methods{
		"/api/v1/operator":             {get: operators(showOperator)},
		"/api/v1/nodes":                {get: operators(listNodes)},
		"/api/v1/nodes/{id}/hold":      {post: operators(holdNode)},
		"/api/v1/nodes/{id}/release":   {post: operators(releaseNode)},
		"/api/v1/actions":              {get: operators(listActions)},
		"/api/v1/keys":                 {get: operators(listKeys)},
		"/api/v1/keys/{id}/accept":     {post: operators(acceptKey)},
		"/api/v1/keys/{id}/reject":     {post: operators(rejectKey)},
		"/api/v1/drift":                {get: operators(showDrift)},
		"/api/v1/migrations":           {get: operators(listMigrations)},
		"/api/v1/audit":                {get: operators(listAudit)},
		"/api/v1/jobs":                 {get: operators(listJobs), post: operators(startJob)},
		"/api/v1/jobs/{id}":            {get: operators(showJob)},
		"/api/v1/jobs/{id}/kill":       {post: operators(killJob)},
		"/api/v1/jobs/{id}/undo":       {post: operators(undoJob)},
		"/api/v1/runs":                 {get: operators(listRuns), post: operators(startRun)},
		"/api/v1/runs/{id}":            {get: operators(showRun)},
		"/api/v1/runs/{id}/events":     {get: operators(followRun)},
		"/api/v1/runs/{id}/pause":      {post: operators(order(calls.RunsPause))},
		"/api/v1/runs/{id}/resume":     {post: operators(resumeRun)},
		"/api/v1/runs/{id}/approve":    {post: operators(approveRun)},
		"/api/v1/runs/{id}/abort":      {post: operators(abortRun)},
		"/api/v1/reviews":              {get: operators(listReviews)},
		"/api/v1/reviews/{id}":         {get: operators(showReview)},
		"/api/v1/reviews/{id}/approve": {post: operators(approveReview)},
		"/api/v1/reviews/{id}/apply":   {post: operators(applyReview)},
		"/api/v1/events":               {get: operators(followEvents)},
		"/api/v1/openapi.yaml":         {get: {handle: showOpenAPI}},

		"/api/v1/signin":                 {get: withParameters(showSignIn), post: withParameters(signInWithToken)},
		"/api/v1/signout":                {post: withParameters(signOut)},
		"/api/v1/sessions":               {get: operators(listSessions)},
		"/api/v1/sessions/{id}/withdraw": {post: operators(withdrawSession)},
		loginPath:                        {get: visited(beginSignIn)},
		callbackPath:                     {get: visited(finishSignIn)},
		"/oidc/orchctl":                  {post: withParameters(finishLogin)},

		"/healthz": {get: {handle: showHealth}, head: {handle: showHealth}},
		"/readyz":  {get: {handle: showReadiness}, head: {handle: showReadiness}},
		"/metrics": {get: {handle: showMetrics}},

		// These find the token where salt-api has it.
		"/{$}":            {get: {handle: saltWelcome}, post: inSession(saltSession)},
		"/login":          {post: {handle: saltLogin}},
		"/token":          {post: {handle: saltToken}},
		"/run":            {post: {handle: saltRun}},
		"/logout":         {post: inSession(saltLogout)},
		"/minions":        {get: inSession(saltMinions), post: inSession(saltStartJobs)},
		"/minions/{id}":   {get: inSession(saltMinions)},
		"/jobs":           {get: inSession(saltJobs)},
		"/jobs/{id}":      {get: inSession(showSaltJob)},
		"/events":         {get: withParameters(saltEvents)},
		"/hook":           {post: inSession(saltHook)},
		"/hook/{name...}": {post: inSession(saltHook)},
	}
}

type methods map[string]route

// route returns the document to answer with, or nil if it has answered by itself.
type route struct {
	handle func(*request) (any, error)
	params []args.Param
}

// none is the parameters of a route that has none.
type none struct{}

// operators makes a route that takes a token or the page's cookie, and the parameters A: in the query of a GET, or as the JSON body of a POST.
func operators[A any](handle func(*request, A) (any, error)) route {
	params := args.Params[A]()
	return route{params: params, handle: func(r *request) (any, error) {
		if err := r.identifyBy(r.bearerToken(), pageCookie); err != nil {
			return nil, err
		}
		given, err := r.parameters()
		if err != nil {
			return nil, err
		}
		// These are what a variable that is not set turns into, and to pass over a limit, a batch or a test would change nodes.
		for name, v := range given.All() {
			if v == nil || v == "" && (name == "test" || name == "batch") {
				return nil, fmt.Errorf("%.60q is empty; give it a value, or leave it out", name)
			}
		}
		bound, err := bind[A](nil, given)
		if err != nil {
			return nil, err
		}
		return handle(r, bound)
	}}
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for path, known := range routes() {
		mux.Handle(path, s.answering(known.pick))
	}
	page, _ := fs.Sub(files, "page") // it refuses only a malformed name
	mux.Handle("/ui/", http.StripPrefix("/ui", http.FileServerFS(page)))
	mux.Handle("/", s.answering(func(r *request) (any, error) {
		return nil, refuse(http.StatusNotFound, "there is nothing at %.100q; /api/v1/openapi.yaml lists what there is", r.URL.Path)
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The browser then refuses to load from elsewhere, and to make markup of any text.
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		// Jenkins' plugin cannot log in without it, and takes any but Tornado's for rest_cherrypy.
		w.Header().Set("Server", "orch")
		mux.ServeHTTP(w, r)
	})
}

func (m methods) pick(r *request) (any, error) {
	if route, found := m[r.Method]; found {
		return route.handle(r)
	}
	allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
	r.w.Header().Set("Allow", allowed)
	return nil, refuse(http.StatusMethodNotAllowed, "%s takes %s, not %.20s", r.URL.Path, allowed, r.Method)
}

func showOpenAPI(r *request) (any, error) {
	r.w.Header().Set("Content-Type", "application/yaml")
	http.ServeFileFS(r.w, r.Request, files, "openapi.yaml")
	return nil, nil
}

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const pageCookie = "__Host-orch-session"

const accounts = `{
  "1": {"email": "Ann@example.org", "name": "Ann <i>Example</i>", "groups": ["dev", "oncall"]},
  "2": {"email": "bob@example.org", "groups": ["dev"], "userinfo_only": true},
  "3": {"email": "eve@example.org", "groups": ["<b>sales</b>"]},
  "4": {"email": "admin", "groups": ["oncall"]},
  "5": {"email": "ann@example.org", "groups": ["ops"]},
  "6": {"email": "olga@example.org", "groups": ["ops"]},
  "7": {"email": "dan@example.org", "groups": ["deploy", "oncall", "status"]}
}`

// team is a fleet whose people sign in at a real provider, which is on another site than the master.
type team struct {
	*harness.Fleet
	web          harness.Web
	issuer, node string

	t *testing.T
}

// newTeam has the node w1, and does not start the provider.
func newTeam(t *testing.T) *team {
	const modules = "testdata/provider/node_modules"
	team := &team{t: t, node: harness.Need(t, "node"), issuer: "http://" + harness.LoopbackHost() + ":19443"}
	_, err := os.Stat(modules)
	harness.Installed(t, err)
	settings := t.TempDir() + "/master.yaml"
	team.Fleet = harness.Prepare(t, httpTree, "--config", settings)
	require.NoError(t, os.Symlink(team.Path("master.yaml"), settings))
	team.WriteFile("accounts.json", accounts)
	team.WriteFile("secret", "the secret of orch\n")
	team.WriteFile("master.yaml", fmt.Sprintf("http-listen: %s:18443\noidc-issuer: %s\noidc-client-id: orch\noidc-client-secret-file: %s\n",
		harness.LoopbackHost(), team.issuer, team.Path("secret")))
	team.StartMaster()
	team.Join("web", "w1")
	team.web = team.Web()
	team.Ctl("operators", "add", "@dev", "--target", "web", "--state", "motd", "--needs-review").Exits(0)
	team.Ctl("operators", "add", "@oncall", "--read-only").Exits(0)
	team.Ctl("operators", "add", "@ops", "--admin").Exits(0)
	return team
}

func (team *team) startProvider() *harness.Process {
	provider := harness.Start(team.t, team.node, "testdata/provider/provider.mjs", team.issuer, team.web.URL+"/oidc/callback", team.Path("accounts.json"))
	provider.AwaitOutput("listening")
	return provider
}

func (team *team) edit(file, old, replacement string) {
	team.WriteFile(file, strings.Replace(team.Read(file), old, replacement, 1))
}

// visitor keeps cookies and follows redirects, up to an address that holds stopAt.
type visitor struct {
	http.Client
	stopAt string

	t *testing.T
}

func (team *team) visitor(t *testing.T) *visitor {
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	cert, err := os.ReadFile(team.web.Cert)
	require.NoError(t, err)
	require.True(t, trust.RootCAs.AppendCertsFromPEM(cert))
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	v := &visitor{t: t, stopAt: "/ui/"}
	v.Jar, v.Timeout, v.Transport = jar, harness.Patience, &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}
	v.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if strings.Contains(next.URL.Path, v.stopAt) {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return v
}

// arrival is where a visitor has come to.
type arrival struct {
	status              int
	address, next, html string
	session             *http.Cookie
}

func (a arrival) text() string { return html.UnescapeString(a.html) }

func (a arrival) code() string { return regexp.MustCompile(`(\w{4}-){2}\w{4}`).FindString(a.html) }

func (v *visitor) open(address string) arrival {
	response, err := v.Get(address)
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	come := arrival{status: response.StatusCode, address: response.Request.URL.String(), next: response.Header.Get("Location"), html: string(body)}
	for _, cookie := range response.Cookies() {
		if cookie.Name == pageCookie {
			come.session = cookie
		}
	}
	return come
}

// signIn follows a link to the provider's form, and fills that in.
func (v *visitor) signIn(link, subject string) arrival {
	form := v.open(link)
	require.Contains(v.t, form.html, `name="account"`)
	return v.open(form.address + "?account=" + subject)
}

func (team *team) arrive(t *testing.T, subject string) arrival {
	return team.visitor(t).signIn(team.web.URL+"/oidc/login", subject)
}

// cookie signs someone in, and returns the header that the page would send.
func (team *team) cookie(t *testing.T, subject string) string {
	come := team.arrive(t, subject)
	require.NotNil(t, come.session, come.text())
	return "Cookie: " + pageCookie + "=" + come.session.Value
}

// terminal is orchctl for a user with a home of its own, who names no context.
type terminal struct {
	team *team
	home string

	t *testing.T
}

func (team *team) terminal(t *testing.T) terminal {
	return terminal{team: team, home: t.TempDir(), t: t}
}

func (term terminal) start(args ...string) *harness.Process {
	return harness.Start(term.t, "orchctl", append([]string{"XDG_CONFIG_HOME=" + term.home}, args...)...)
}

func (term terminal) run(args ...string) harness.Result { return term.start(args...).Wait() }

// beginLogin returns an `orchctl login` that waits for its code, the link that it printed, and its keyboard.
func (term terminal) beginLogin(args ...string) (_ *harness.Process, link string, keyboard *os.File) {
	input, keyboard, err := os.Pipe()
	require.NoError(term.t, err)
	defer input.Close()
	term.t.Cleanup(func() { _ = keyboard.Close() })
	login := harness.StartReading(term.t, input, "orchctl", append([]string{"XDG_CONFIG_HOME=" + term.home, "login"}, args...)...)
	login.AwaitOutput("Paste the code")
	return login, regexp.MustCompile(`https://\S+`).FindString(login.Stderr()), keyboard
}

func (team *team) loginFlags() []string { return []string{team.web.URL, "--cacert", team.web.Cert} }

func (term terminal) logIn(subject string, args ...string) harness.Result {
	login, link, keyboard := term.beginLogin(args...)
	fmt.Fprintln(keyboard, term.team.visitor(term.t).signIn(link, subject).code())
	require.NoError(term.t, keyboard.Close())
	return login.Wait().Exits(0)
}

package harness

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"
)

// The credentials that a GitServer takes over https.
const (
	GitUser     = "deployer"
	GitPassword = "s3cr3t/pass#word"
)

// GitServer serves repositories on loopback, through git's own http-backend with TLS, and through sshd.
type GitServer struct {
	// Hangs makes it take each request over https, and never answer. Fails makes it refuse each, and Lags answer each late.
	Hangs, Fails, Lags atomic.Bool

	t     testing.TB
	dir   string
	https *httptest.Server
}

// NewGitServer starts one that has no repository.
func NewGitServer(t testing.TB) *GitServer {
	s := &GitServer{t: t, dir: t.TempDir()}
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	s.https = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.Lags.Load() {
			time.Sleep(300 * time.Millisecond)
		}
		switch name, password, _ := r.BasicAuth(); {
		case s.Hangs.Load():
			<-r.Context().Done()
		case name != GitUser || password != GitPassword:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "who is "+name+" with "+password+"?", http.StatusUnauthorized)
		case s.Fails.Load():
			http.Error(w, "closed to "+name+" with "+password, http.StatusServiceUnavailable)
		default:
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		s.https.CloseClientConnections()
		s.https.Close()
	})
	s.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.https.Certificate().Raw})))
	return s
}

func (s *GitServer) path(name string) string { return filepath.Join(s.dir, name) }

func (s *GitServer) write(name, text string) {
	require.NoError(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	require.NoError(s.t, os.WriteFile(s.path(name), []byte(text), 0o600))
}

// Environment returns the variables with which git trusts the server, and uses nothing of this machine's.
func (s *GitServer) Environment() map[string]string {
	return map[string]string{
		"GIT_SSL_CAINFO": s.path("ca.pem"), "GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "no_proxy": "*",
		"GIT_SSH_COMMAND": "ssh -F " + s.path("ssh_config"),
	}
}

// HTTPS returns a repository's address, with credentials.
func (s *GitServer) HTTPS(repository string) string {
	password := strings.NewReplacer("/", "%2F", "#", "%23").Replace(GitPassword)
	return fmt.Sprintf("git+https://%s:%s@%s/%s", GitUser, password, s.https.Listener.Addr(), repository)
}

// Path returns a repository's folder, which is also its work tree.
func (s *GitServer) Path(repository string) string { return s.path(repository) }

// SSH starts an sshd with keys of its own, and returns a repository's address there.
func (s *GitServer) SSH(repository string) string {
	Need(s.t, "/usr/sbin/sshd")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	s.t.Cleanup(func() { listener.Close() })
	for _, key := range []string{"host_key", "user_key"} {
		Tool(s.t, nil, "", "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", s.path(key))
	}
	hostKey, err := os.ReadFile(s.path("host_key.pub"))
	require.NoError(s.t, err)
	s.write("known_hosts", "server "+string(hostKey))
	s.write("ssh_config", fmt.Sprintf("HostKeyAlias server\nUserKnownHostsFile %s\nIdentityFile %s\nIdentitiesOnly yes\nIdentityAgent none\nKexAlgorithms curve25519-sha256\n",
		s.path("known_hosts"), s.path("user_key")))
	s.write("sshd_config", fmt.Sprintf("HostKey %s\nAuthorizedKeysFile %s\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nSetEnv HOME=%s\n",
		s.path("host_key"), s.path("user_key.pub"), s.dir))
	if os.Geteuid() == 0 {
		require.NoError(s.t, os.MkdirAll("/run/sshd", 0o755), "as root, sshd needs an empty folder to drop its privileges in")
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serveSSH(conn.(*net.TCPConn))
		}
	}()
	me, err := user.Current()
	require.NoError(s.t, err)
	return fmt.Sprintf("git+ssh://%s@%s%s", me.Username, listener.Addr(), s.path(repository))
}

func (s *GitServer) serveSSH(conn *net.TCPConn) {
	defer conn.Close()
	if socket, err := conn.File(); err == nil {
		defer socket.Close()
		sshd := exec.CommandContext(s.t.Context(), "/usr/sbin/sshd", "-i", "-f", s.path("sshd_config"))
		sshd.Stdin, sshd.Stdout = socket, socket
		_ = sshd.Run() // the client reports a failure
	}
}

// Git runs git in a repository, and returns what it prints.
func (s *GitServer) Git(repository string, args ...string) string {
	s.t.Helper()
	settings := []string{"-C", s.path(repository), "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "gc.auto=0"}
	return strings.TrimSpace(Tool(s.t, s.Environment(), "", "git", append(settings, args...)...))
}

// Commit adds the files of a txtar archive to a branch, which starts from main if it is new, and returns the commit.
// A file whose text is "-> TARGET" is a link.
func (s *GitServer) Commit(repository, branch, archive string) string {
	s.t.Helper()
	if os.Mkdir(s.path(repository), 0o755) == nil {
		s.Git(repository, "init", "-q", "-b", "main", "--template=")
	}
	if branch != "main" {
		if s.Git(repository, "branch", "--list", branch) == "" {
			s.Git(repository, "branch", branch)
		}
		s.Git(repository, "switch", "-q", branch)
		defer s.Git(repository, "switch", "-q", "main")
	}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		name := filepath.Join(repository, file.Name)
		s.write(name, string(file.Data))
		if target, isLink := strings.CutPrefix(strings.TrimSpace(string(file.Data)), "-> "); isLink {
			require.NoError(s.t, os.Remove(s.path(name)))
			require.NoError(s.t, os.Symlink(target, s.path(name)))
		}
	}
	s.Git(repository, "add", "--all")
	s.Git(repository, "commit", "-q", "--allow-empty", "-m", "edit")
	return s.Git(repository, "rev-parse", "HEAD")
}

// Tool runs a program that is not orch's, and returns what it prints.
func Tool(t testing.TB, environment map[string]string, input, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.Command(Need(t, name), args...)
	command.Env, command.Stdin, command.Stderr = os.Environ(), strings.NewReader(input), &stderr
	for variable, text := range environment {
		command.Env = append(command.Env, variable+"="+text)
	}
	output, err := command.Output()
	require.NoError(t, err, "%s %s: %s", name, args, stderr.String())
	return string(output)
}

// SetMasterEnvironment has StartMaster start the master with some variables.
func (f *Fleet) SetMasterEnvironment(variables map[string]string) {
	script := "#!/bin/sh\n"
	for name, text := range variables {
		script += fmt.Sprintf("export %s='%s'\n", name, text)
	}
	f.MasterProgram = f.Path("start-master")
	// Written by another process, since a fork of this one could hold the file open and so keep it from being run.
	Tool(f.t, nil, script+"exec "+Program("orch-master")+` "$@"`, "install", "-m", "755", "/dev/stdin", f.MasterProgram)
}

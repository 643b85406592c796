package harness

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// chromium is the headless program, driven over its debugging pipe. It reaches only loopback.
type chromium struct {
	to, from *os.File
	answers  *bufio.Reader
	calls    int
	tabs     map[string]*Browser // by session
}

func startChromium(t testing.TB) *chromium {
	t.Helper()
	program := Need(t, "chromium")
	// Not t.TempDir, which fails the test if a dying child still writes there.
	home, err := os.MkdirTemp("", "orch-browser-")
	require.NoError(t, err)
	command := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+home, "--ignore-certificate-errors", "--no-first-run",
		"--disable-gpu", "--disable-dev-shm-usage", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-extensions", "--disable-background-timer-throttling", "--disable-renderer-backgrounding", "--disable-smooth-scrolling",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox") // it does not start as root otherwise
	}
	c := &chromium{tabs: map[string]*Browser{}}
	command.ExtraFiles = make([]*os.File, 2)
	command.ExtraFiles[0], c.to, err = os.Pipe()
	require.NoError(t, err)
	c.from, command.ExtraFiles[1], err = os.Pipe()
	require.NoError(t, err)
	command.Env, command.SysProcAttr = append(os.Environ(), "HOME="+home, "TMPDIR="+home), &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	require.NoError(t, command.Start())
	for _, theirs := range command.ExtraFiles {
		require.NoError(t, theirs.Close())
	}
	t.Cleanup(func() {
		// There is nothing to be done if one of these fails.
		_, _, _ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL), c.to.Close(), c.from.Close()
		_, _ = command.Wait(), os.RemoveAll(home)
	})
	c.answers = bufio.NewReader(c.from)
	return c
}

type fields = map[string]any

// call asks a tab, or with no session the program. It takes note of what any tab reports meanwhile.
func (c *chromium) call(t testing.TB, session, method string, params fields, result any) error {
	t.Helper()
	c.calls++
	request := fields{"id": c.calls, "method": method, "params": params}
	if session != "" {
		request["sessionId"] = session
	}
	encoded, err := json.Marshal(request)
	require.NoError(t, err)
	_, err = c.to.Write(append(encoded, 0))
	require.NoError(t, err)
	require.NoError(t, c.from.SetReadDeadline(time.Now().Add(3*Patience)))
	for {
		text, err := c.answers.ReadString(0)
		require.NoError(t, err, "Chromium did not answer %s", method)
		var message struct {
			ID                int
			Method, SessionID string
			Result, Error     json.RawMessage
			Params            struct {
				Request struct{ URL string }
				Entry   struct{ Source string }
			}
		}
		require.NoError(t, json.Unmarshal([]byte(strings.TrimSuffix(text, "\x00")), &message))
		switch tab := c.tabs[message.SessionID]; {
		case message.Method == "Network.requestWillBeSent" && tab != nil:
			tab.Requests = append(tab.Requests, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown", message.Params.Entry.Source == "security" && strings.Contains(text, "Content Security Policy"):
			assert.Fail(t, "the page went wrong", text)
		case message.ID != c.calls:
		case message.Error != nil:
			return fmt.Errorf("%s: %s", method, message.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
}

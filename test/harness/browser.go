package harness

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// screenshotsVariable names a folder in which tests of the page leave pictures of it.
const screenshotsVariable = "TEST_SCREENSHOTS"

// Browser is a tab of headless Chromium, driven over its debugging pipe.
// A script that throws, or anything that the page's policy blocks, fails the test.
type Browser struct {
	// Requests are the addresses that it has asked for.
	Requests []string

	t        testing.TB
	to, from *os.File
	answers  *bufio.Reader
	session  string
	calls    int
}

// NewBrowser skips the test if there is no Chromium.
func NewBrowser(t testing.TB) *Browser {
	t.Helper()
	program := Need(t, "chromium")
	// Not t.TempDir, which fails the test if a dying child still writes there.
	home, err := os.MkdirTemp("", "orch-browser-")
	require.NoError(t, err)
	command := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+home, "--ignore-certificate-errors", "--no-first-run",
		"--disable-gpu", "--disable-dev-shm-usage", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-extensions", "--disable-background-timer-throttling", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox") // it does not start as root otherwise
	}
	b := &Browser{t: t}
	command.ExtraFiles = make([]*os.File, 2)
	command.ExtraFiles[0], b.to, err = os.Pipe()
	require.NoError(t, err)
	b.from, command.ExtraFiles[1], err = os.Pipe()
	require.NoError(t, err)
	command.Env, command.SysProcAttr = append(os.Environ(), "HOME="+home, "TMPDIR="+home), &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	require.NoError(t, command.Start())
	for _, theirs := range command.ExtraFiles {
		require.NoError(t, theirs.Close())
	}
	t.Cleanup(func() {
		// There is nothing to be done if one of these fails.
		_, _, _ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL), b.to.Close(), b.from.Close()
		_, _ = command.Wait(), os.RemoveAll(home)
	})
	b.answers = bufio.NewReader(b.from)
	var tab struct{ TargetID, SessionID string }
	require.NoError(t, b.call("Target.createTarget", fields{"url": "about:blank"}, &tab))
	require.NoError(t, b.call("Target.attachToTarget", fields{"targetId": tab.TargetID, "flatten": true}, &tab))
	b.session = tab.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		require.NoError(t, b.call(domain+".enable", fields{}, nil))
	}
	require.NoError(t, b.call("Emulation.setDeviceMetricsOverride", fields{"width": 1280, "height": 720, "deviceScaleFactor": 1, "mobile": false}, nil))
	return b
}

type fields = map[string]any

func (b *Browser) call(method string, params fields, result any) error {
	b.t.Helper()
	b.calls++
	request := fields{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	encoded, err := json.Marshal(request)
	require.NoError(b.t, err)
	_, err = b.to.Write(append(encoded, 0))
	require.NoError(b.t, err)
	require.NoError(b.t, b.from.SetReadDeadline(time.Now().Add(3*Patience)))
	for {
		text, err := b.answers.ReadString(0)
		require.NoError(b.t, err, "Chromium did not answer %s", method)
		var message struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct {
				Request struct{ URL string }
				Entry   struct{ Source string }
			}
		}
		require.NoError(b.t, json.Unmarshal([]byte(strings.TrimSuffix(text, "\x00")), &message))
		switch {
		case message.Method == "Network.requestWillBeSent":
			b.Requests = append(b.Requests, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown", message.Params.Entry.Source == "security" && strings.Contains(text, "Content Security Policy"):
			assert.Fail(b.t, "the page went wrong", text)
		case message.ID != b.calls:
		case message.Error != nil:
			return fmt.Errorf("%s: %s", method, message.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
}

// Eval returns the value of a JavaScript expression. It is nil for one that throws, or while the tab is between two pages.
func (b *Browser) Eval(format string, args ...any) any {
	b.t.Helper()
	var evaluated struct{ Result struct{ Value any } }
	if b.call("Runtime.evaluate", fields{"expression": fmt.Sprintf(format, args...), "returnByValue": true}, &evaluated) != nil {
		return nil
	}
	return evaluated.Result.Value
}

// Open loads the page afresh. It tries again as a person would, since Chromium drops its requests whenever a network interface changes.
func (b *Browser) Open(url string) {
	b.t.Helper()
	Await(b.t, "the page to load", func() bool {
		for _, next := range []string{"about:blank", url} {
			require.NoError(b.t, b.call("Page.navigate", fields{"url": next}, nil))
			Await(b.t, next, func() bool {
				return b.Eval("document.readyState === 'complete' && (location.href === 'about:blank') === %t", next != url) == true
			})
		}
		return b.Eval("Boolean(document.querySelector('#screen main')) && !document.querySelector('noscript') && getComputedStyle(document.body).display === 'flex'") == true
	})
}

// Text returns the text of the visible elements that match a selector, each on a line.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	text, _ := b.Eval(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join('\n')`, selector).(string)
	return text
}

// AwaitText waits until the Text of a selector holds text.
func (b *Browser) AwaitText(selector, text string) {
	b.t.Helper()
	for deadline := time.Now().Add(Patience); !strings.Contains(b.Text(selector), text); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			require.Failf(b.t, "the page did not change", "%s never held %q; the page says:\n%.3000s", selector, text, b.Eval("document.body.innerText"))
		}
	}
}

// Click waits for an element that matches a selector, holds text and can be used, and clicks it.
func (b *Browser) Click(selector, text string) {
	b.t.Helper()
	Await(b.t, selector+" with "+text, func() bool {
		return b.Eval(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && !e.matches(':disabled') && e.textContent.includes(%q) && !e.click())`, selector, text) == true
	})
}

// Type adds text to an input.
func (b *Browser) Type(selector, text string) {
	b.t.Helper()
	Await(b.t, selector, func() bool { return b.Eval("!document.querySelector(%q).focus()", selector) == true })
	require.NoError(b.t, b.call("Input.insertText", fields{"text": text}, nil))
}

// Screenshot saves a picture, if TEST_SCREENSHOTS names a folder.
func (b *Browser) Screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv(screenshotsVariable); dir != "" {
		var picture struct{ Data []byte }
		require.NoError(b.t, b.call("Page.captureScreenshot", fields{}, &picture))
		require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+".png"), picture.Data, 0o644))
	}
}

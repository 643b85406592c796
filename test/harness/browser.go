package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// screenshotsVariable names a folder in which tests of the page leave pictures of it.
const screenshotsVariable = "TEST_SCREENSHOTS"

// Browser is a tab of headless Chromium. A script that throws, or anything that the page's policy blocks, fails the test.
// The tabs of one Chromium are not to be used at the same time.
type Browser struct {
	// Requests are the addresses that it has asked for.
	Requests []string

	t                testing.TB
	chromium         *chromium
	profile, session string
}

// NewBrowser skips the test if there is no Chromium.
func NewBrowser(t testing.TB) *Browser {
	t.Helper()
	return startChromium(t).newTab(t, "")
}

// NewTab opens another tab with the same cookies, for as long as t lasts.
func (b *Browser) NewTab(t testing.TB) *Browser {
	t.Helper()
	return b.chromium.newTab(t, b.profile)
}

// NewProfile is NewTab for another person, who shares no cookies.
func (b *Browser) NewProfile(t testing.TB) *Browser {
	t.Helper()
	var made struct{ BrowserContextID string }
	require.NoError(t, b.chromium.call(t, "", "Target.createBrowserContext", fields{}, &made))
	return b.chromium.newTab(t, made.BrowserContextID)
}

func (c *chromium) newTab(t testing.TB, profile string) *Browser {
	t.Helper()
	// In a window of its own, it is drawn as if it were in front.
	wanted := fields{"url": "about:blank", "newWindow": true}
	if profile != "" {
		wanted["browserContextId"] = profile
	}
	var tab struct{ TargetID, SessionID string }
	require.NoError(t, c.call(t, "", "Target.createTarget", wanted, &tab))
	require.NoError(t, c.call(t, "", "Target.attachToTarget", fields{"targetId": tab.TargetID, "flatten": true}, &tab))
	b := &Browser{t: t, chromium: c, profile: profile, session: tab.SessionID}
	c.tabs[b.session] = b
	t.Cleanup(func() { require.NoError(t, c.call(t, "", "Target.closeTarget", fields{"targetId": tab.TargetID}, nil)) })
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.do(domain+".enable", fields{})
	}
	b.do("Emulation.setFocusEmulationEnabled", fields{"enabled": true})
	b.Resize(1280, 720)
	return b
}

func (b *Browser) call(method string, params fields, result any) error {
	b.t.Helper()
	return b.chromium.call(b.t, b.session, method, params, result)
}

func (b *Browser) do(method string, params fields) {
	b.t.Helper()
	require.NoError(b.t, b.call(method, params, nil))
}

// Resize gives the window another size.
func (b *Browser) Resize(width, height int) {
	b.t.Helper()
	b.do("Emulation.setDeviceMetricsOverride", fields{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
	b.AwaitTrue("innerWidth === %d", width)
}

// Eval returns the value of a JavaScript expression, or of the promise that it gives. It is nil for one that throws, or while the tab is between two pages.
func (b *Browser) Eval(format string, args ...any) any {
	b.t.Helper()
	var evaluated struct{ Result struct{ Value any } }
	if b.call("Runtime.evaluate", fields{"expression": fmt.Sprintf(format, args...), "returnByValue": true, "awaitPromise": true}, &evaluated) != nil {
		return nil
	}
	return evaluated.Result.Value
}

// await says what the page shows if it gives up.
func (b *Browser) await(what string, condition func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(75 * time.Millisecond) {
		if time.Now().After(deadline) {
			require.Failf(b.t, "the page did not change", "gave up waiting for %s; %s says:\n%.3000s", what, b.Eval("location.hash"), b.Eval("document.body.innerText"))
		}
	}
}

// AwaitTrue waits until a JavaScript expression is true.
func (b *Browser) AwaitTrue(format string, args ...any) {
	b.t.Helper()
	b.await(fmt.Sprintf(format, args...), func() bool { return b.Eval(format, args...) == true })
}

// isWhole reports whether the page's scripts and styles have all come. Chromium drops its requests whenever a network interface changes.
func (b *Browser) isWhole() bool {
	b.t.Helper()
	return b.Eval(`Boolean(document.querySelector('#screen main')) && !document.querySelector('noscript') &&
		[...document.querySelectorAll('link[rel=stylesheet]')].every(link => link.sheet?.cssRules.length > 0)`) == true
}

// Open loads the page afresh. It tries again as a person would.
func (b *Browser) Open(url string) {
	b.t.Helper()
	b.await("the page to load", func() bool {
		for _, next := range []string{"about:blank", url} {
			b.do("Page.navigate", fields{"url": next})
			b.AwaitTrue("document.readyState === 'complete' && (location.href === 'about:blank') === %t", next != url)
		}
		return b.isWhole()
	})
}

// Visit goes to another address within the page, such as #/jobs, and returns the tab for t to use. That costs far less than a new tab.
func (b *Browser) Visit(t testing.TB, address string) *Browser {
	t.Helper()
	tab := *b
	tab.t = t
	tab.Eval("window.beforeVisit = location.hash !== %[1]q && document.querySelector('main'), location.hash = %[1]q", address)
	tab.AwaitTrue("document.querySelector('main') !== window.beforeVisit")
	return &tab
}

// SetOffline has each new request of the tab fail, or work again.
func (b *Browser) SetOffline(offline bool) {
	b.t.Helper()
	b.do("Network.emulateNetworkConditions", fields{"offline": offline, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1})
}

// Reload is the browser's button of that name.
func (b *Browser) Reload() {
	b.t.Helper()
	b.await("the page to load again", func() bool {
		b.Eval("window.beforeReload = true")
		b.do("Page.reload", fields{})
		b.AwaitTrue("!window.beforeReload && document.readyState === 'complete'")
		return b.isWhole()
	})
}

// Back is the browser's button of that name.
func (b *Browser) Back() {
	b.t.Helper()
	var history struct {
		CurrentIndex int
		Entries      []struct {
			ID  int
			URL string
		}
	}
	require.NoError(b.t, b.call("Page.getNavigationHistory", fields{}, &history))
	earlier := history.Entries[history.CurrentIndex-1]
	b.do("Page.navigateToHistoryEntry", fields{"entryId": earlier.ID})
	b.AwaitTrue("location.href === %q", earlier.URL)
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
	b.await(fmt.Sprintf("%q in %s", text, selector), func() bool { return strings.Contains(b.Text(selector), text) })
}

// AwaitLines waits until the Text of a selector is just these lines.
func (b *Browser) AwaitLines(selector string, lines ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s to be %q", selector, lines), func() bool { return b.Text(selector) == strings.Join(lines, "\n") })
}

// Click waits for an element that matches a selector, holds text and can be used, and clicks it.
func (b *Browser) Click(selector, text string) {
	b.t.Helper()
	b.AwaitTrue(`[...document.querySelectorAll(%q)].some(e =>
		e.checkVisibility() && !e.matches(':disabled, [aria-busy] *') && e.textContent.includes(%q) && !e.focus() && !e.click())`, selector, text)
}

// Type adds text to an input.
func (b *Browser) Type(selector, text string) {
	b.t.Helper()
	b.AwaitTrue("!document.querySelector(%q).focus()", selector)
	b.do("Input.insertText", fields{"text": text})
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

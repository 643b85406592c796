package notify

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	someURL    = "https://hooks.example.org/hush"
	someSecret = "whsec_hushhushhushhushhushhushhushhush"
)

func readText(t *testing.T, text string) ([]Webhook, error) {
	path := filepath.Join(t.TempDir(), "webhooks.yaml")
	text = strings.NewReplacer("URL", someURL, "SECRET", someSecret).Replace(text)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return ReadWebhooks(path)
}

func TestSettingsAreReadWhateverTheEditor(t *testing.T) {
	const text = "---\n# für alle\nops:\n  url: URL\n  secret: SECRET\n\nchat: {url: 'URL', format: slack, events: [run.failed]}\n"
	plain, err := readText(t, text)
	require.NoError(t, err)
	require.Len(t, plain, 2)
	assert.Equal(t, types(), plain[0].events)
	assert.Len(t, plain[0].key, 24)
	assert.Equal(t, Webhook{name: "chat", format: formatSlack, events: []string{runFailed}, url: someURL}, plain[1])

	windows, err := readText(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
	require.NoError(t, err)
	assert.Equal(t, plain, windows)
}

func TestBadSettingsAreNamedAndNeverQuoted(t *testing.T) {
	const chat = "a:\n  url: URL\n  format: slack\n"
	for text, want := range map[string]string{
		"":                               "want the name of each webhook",
		"URL":                            "want the name of each webhook",
		"- URL":                          "want the name of each webhook",
		"URL: {}":                        ":1: a webhook's name",
		"SECRET: {}":                     ":1: a webhook's name",
		"a: URL":                         ":1: a: want its settings",
		"a:\n  url: URL: x\n":            "line 2",
		"a:\n  secret: SECRET\n":         ":1: a: it needs a url",
		"a:\n  url: URL\n":               ":1: a: it needs a secret",
		"a:\n  url: ftp://hush\n":        ":2: a: url is not like",
		"a:\n  url: URL%zz\n":            ":2: a: url is not like",
		"a:\n  url: URL\n    secret\n":   ":2: a: url is not like",
		"a:\n  url: [URL]\n":             ":2: a: url is not like",
		"a:\n  secret: whsec_hush\n":     ":2: a: secret is not whsec_",
		"a:\n  format: URL\n":            ":2: a: format is json or slack",
		"a:\n  URL: x\n":                 ":2: a: its settings are",
		"a:\n  secert: SECRET\n":         `did you mean "secret"?`,
		chat + "  secret: SECRET\n":      "leave out the secret",
		chat + "  url: URL\n":            ":4: a: url is set twice",
		chat + "  events: []\n":          ":4: a: events is a list",
		chat + "  events: URL\n":         ":4: a: events is a list",
		chat + "  events: ['URL']\n":     "entry 1 of events",
		chat + "  events: [run.faild]\n": `did you mean "run.failed"?`,
		chat + chat:                      ":4: there are two webhooks called a",
		chat + "---\n" + chat:            "after a line of ---",
		chat + "# f\xfcr\n":              ":4: ",
	} {
		_, err := readText(t, text)
		if assert.ErrorContains(t, err, want, text) {
			assert.NotContains(t, err.Error(), "hush", text)
		}
	}
	_, err := ReadWebhooks(someURL)
	assert.EqualError(t, err, "webhooks takes a file that lists them, and not a URL")
	_, err = ReadWebhooks(filepath.Join(t.TempDir(), "gone.yaml"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

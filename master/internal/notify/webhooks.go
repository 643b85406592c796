package notify

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
)

// No error here quotes a value of the file, since a slip can put the URL or the secret anywhere in it.

const (
	formatJSON  = "json"
	formatSlack = "slack"

	secretPrefix = "whsec_"
	shortestKey  = 24
)

// Webhook is a receiver of notifications.
type Webhook struct {
	name, format string
	events       []string
	url          string
	key          []byte // nil for Slack, which checks no signature
}

// ReadWebhooks returns those of a file, in its order. With no file there are none.
func ReadWebhooks(path string) ([]Webhook, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) && strings.Contains(path, "://") {
		return nil, errors.New("webhooks takes a file that lists them, and not a URL")
	} else if err != nil {
		return nil, fmt.Errorf("webhooks: %w", err)
	}
	var document yaml.Node
	if line := source.InvalidLine(string(data)); line > 0 {
		return nil, source.Position{File: path, Line: line}.Errorf("%s", source.NotUTF8)
	} else if err := decodeOne(data, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode || len(document.Content[0].Content) == 0 {
		return nil, fmt.Errorf("%s: want the name of each webhook, and under it its url", path)
	}
	var webhooks []Webhook
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		at, name := source.Position{File: path, Line: pair[0].Line}, pair[0].Value
		if !isName(name) {
			return nil, at.Errorf("a webhook's name has up to 24 letters, digits, - and _")
		} else if slices.ContainsFunc(webhooks, func(other Webhook) bool { return other.name == name }) {
			return nil, at.Errorf("there are two webhooks called %s", name)
		}
		webhook := Webhook{name: name, format: formatJSON, events: types()}
		if line, err := webhook.read(pair[1]); err != nil {
			at.Line = cmp.Or(line, at.Line)
			return nil, at.Errorf("%s: %w", name, err)
		}
		webhooks = append(webhooks, webhook)
	}
	return webhooks, nil
}

// decodeOne refuses a second document, whose webhooks would be passed over.
func decodeOne(data []byte, document *yaml.Node) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(document); err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return errors.New("it goes on after a line of ---; remove that line")
	}
	return nil
}

// isName reports whether text is plain, and too short to be a secret.
func isName(text string) bool { return regexp.MustCompile(`^[\w-]{1,24}$`).MatchString(text) }

// read takes a webhook's settings. With an error it returns the line, or 0 if that is about them all.
func (w *Webhook) read(settings *yaml.Node) (line int, _ error) {
	if settings.Kind != yaml.MappingNode {
		return 0, errors.New("want its settings under it: url, secret, format and events")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(settings.Content, 2) {
		key := pair[0].Value
		if err := w.set(key, pair[1]); err != nil {
			return pair[0].Line, err
		} else if seen[key] {
			return pair[0].Line, fmt.Errorf("%s is set twice", key)
		}
		seen[key] = true
	}
	switch {
	case w.url == "":
		return 0, errors.New("it needs a url")
	case w.format == formatJSON && w.key == nil:
		return 0, errors.New("it needs a secret to sign with, or format: slack; " + makingASecret)
	case w.format == formatSlack && w.key != nil:
		return 0, errors.New("the format slack is not signed, so leave out the secret")
	}
	return 0, nil
}

const makingASecret = "make one with: echo " + secretPrefix + "$(openssl rand -base64 32)"

func (w *Webhook) set(key string, setting *yaml.Node) error {
	setting = cmp.Or(setting.Alias, setting)
	text := strings.TrimSpace(setting.Value)
	switch key {
	case "url":
		parsed, err := url.Parse(text)
		if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" || strings.Contains(text, " ") {
			return errors.New("url is not like https://example.org/path")
		}
		w.url = text
	case "secret":
		encoded, prefixed := strings.CutPrefix(text, secretPrefix)
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		if !prefixed || err != nil || len(decoded) < shortestKey {
			return fmt.Errorf("secret is not %s and then %d bytes or more in base64; %s", secretPrefix, shortestKey, makingASecret)
		}
		w.key = decoded
	case "format":
		if text != formatJSON && text != formatSlack {
			return errors.New("format is json or slack")
		}
		w.format = text
	case "events":
		return w.setEvents(setting)
	default:
		return fmt.Errorf("its settings are url, secret, format and events%s", suggest.Hint(key, []string{"url", "secret", "format", "events"}))
	}
	return nil
}

func (w *Webhook) setEvents(setting *yaml.Node) error {
	known := strings.Join(types(), ", ")
	w.events = nil
	if setting.Decode(&w.events) != nil || len(w.events) == 0 {
		return errors.New("events is a list of some of " + known)
	}
	for i, event := range w.events {
		if !slices.Contains(types(), event) {
			return fmt.Errorf("entry %d of events is none of %s%s", i+1, known, suggest.Hint(event, types()))
		}
	}
	return nil
}

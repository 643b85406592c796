package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"orch/internal/daemon/version"
	"orch/internal/view/document"
	"orch/proto"
)

const (
	postTimeout = 10 * time.Second
	// Slack refuses a block with more than 3,000 characters, and escaping makes up to five of one.
	longestSlackText = 590
)

// post makes one attempt, and returns how long the receiver has asked to be left alone.
// Its error has no part of the URL, and nothing that the receiver wrote.
func (w Webhook) post(ctx context.Context, notice *proto.Notice) (retryAfter time.Duration, _ error) {
	body, err := w.body(notice)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("its url is malformed")
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "orch/"+version.Version)
	if w.key != nil {
		sign(request.Header, w.key, notice.Id, body)
	}
	// A redirect would be followed with a GET, whose answer says nothing of a delivery.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, withoutAddress(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return 0, nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // a date counts as none
	return time.Duration(seconds) * time.Second, fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
}

// sign follows Standard Webhooks.
func sign(header http.Header, key []byte, id string, body []byte) {
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, now, body)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", now)
	header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

// withoutAddress says what kind of error it is. Go's own text has the URL, and even its host may be the secret.
func withoutAddress(err error) error {
	switch {
	case errors.As(err, new(*net.DNSError)):
		return errors.New("the name of its host does not resolve")
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("it did not answer within %s", postTimeout)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("its certificate has expired, is for another name, or is from a CA that the master's host does not trust")
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("it speaks http, and its url says https")
	}
	if errno, known := errors.AsType[syscall.Errno](err); known {
		return errno
	}
	return errors.New("the connection ended without an answer")
}

func (w Webhook) body(notice *proto.Notice) ([]byte, error) {
	if w.format == formatSlack {
		return json.Marshal(slackMessage(notice.Text))
	}
	return json.Marshal(struct {
		Type      string          `json:"type"`
		Timestamp any             `json:"timestamp"`
		Text      string          `json:"text"`
		Data      json.RawMessage `json:"data"`
	}{notice.Type, document.Stamp(notice.TimeMs), notice.Text, notice.Data})
}

// slackMessage is shown as a block of plain text. Escaping stops mentions, but in anything
// else Slack would still make a link of a node that is called login.example.org.
func slackMessage(text string) map[string]any {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	if len(escape(text)) > 5*longestSlackText {
		text = fmt.Sprintf("%.*s…", longestSlackText, text)
	}
	plain := map[string]any{"type": "plain_text", "text": escape(text), "emoji": false}
	return map[string]any{
		"blocks": []any{map[string]any{"type": "section", "text": plain}},
		"text":   escape(text), "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false,
	}
}

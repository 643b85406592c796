package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"orch/internal/salt/value"
	"orch/minion/internal/fetch"
)

// maxBody is how much of a response is read.
const maxBody = 16 << 20

// request holds the arguments that describe one query.
type request struct {
	URL        string        `arg:"name|url,required" doc:"The URL."`
	Method     string        `arg:"method" default:"GET" doc:"The method."`
	Params     *value.Dict   `arg:"params" doc:"Parameters to add to the URL."`
	Data       any           `arg:"data" doc:"The body, as text or as a dict of form fields."`
	Headers    *value.Dict   `arg:"header_dict" doc:"Headers, as a dict."`
	HeaderList []string      `arg:"header_list" doc:"Headers, as a list of NAME: VALUE."`
	Username   string        `arg:"username" doc:"The user for basic authentication."`
	Password   string        `arg:"password" doc:"That user's password."`
	VerifyTLS  bool          `arg:"verify_ssl" default:"true" doc:"Check the server's certificate."`
	CABundle   string        `arg:"ca_bundle" doc:"The file of authorities to trust, in place of the system's."`
	Cert       []string      `arg:"cert" doc:"The file with a client certificate and its key, or a list of the two files."`
	Timeout    time.Duration `arg:"timeout" default:"60" doc:"Seconds that one query may take."`
	Opts       *value.Dict   `arg:"opts" doc:"Its http_request_timeout replaces timeout."`
	Backend    string        `arg:"backend" doc:"Accepted and ignored."`
}

type response struct {
	status  int
	headers http.Header
	body    string
}

func (r request) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: !r.VerifyTLS}
	if r.CABundle != "" {
		bundle, err := os.ReadFile(r.CABundle)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("the ca_bundle %s holds no certificate", r.CABundle)
		}
	}
	if len(r.Cert) > 0 {
		pair, err := tls.LoadX509KeyPair(r.Cert[0], r.Cert[len(r.Cert)-1])
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func encode(fields *value.Dict) string {
	form := url.Values{}
	for key, v := range fields.All() {
		form.Add(value.Str(key), value.Str(v))
	}
	return form.Encode()
}

func (r request) build(ctx context.Context) (*http.Request, error) {
	body := ""
	fields, isForm := r.Data.(*value.Dict)
	if isForm {
		body = encode(fields)
	} else if r.Data != nil {
		body = value.Str(r.Data)
	}
	built, err := http.NewRequestWithContext(ctx, strings.ToUpper(r.Method), r.URL, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if built.URL.Scheme != "http" && built.URL.Scheme != "https" {
		return nil, fmt.Errorf("%q is not an http:// or https:// URL", built.URL.Redacted())
	}
	built.URL.RawQuery = strings.Trim(built.URL.RawQuery+"&"+encode(r.Params), "&")
	if isForm {
		built.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for name, v := range r.Headers.All() {
		built.Header.Set(value.Str(name), value.Str(v))
	}
	for _, header := range r.HeaderList {
		name, text, _ := strings.Cut(header, ":")
		built.Header.Set(strings.TrimSpace(name), strings.TrimSpace(text))
	}
	built.Host = cmp.Or(built.Header.Get("Host"), built.Host)
	if r.Username != "" {
		built.SetBasicAuth(r.Username, r.Password)
	}
	return built, nil
}

func (r request) send(ctx context.Context) (response, error) {
	config, err := r.tlsConfig()
	if err != nil {
		return response{}, err
	}
	built, err := r.build(ctx)
	if err != nil {
		return response{}, err
	}
	client := fetch.Client(config)
	client.Timeout = r.Timeout
	if seconds, given := r.Opts.At("http_request_timeout").(int); given {
		client.Timeout = time.Duration(seconds) * time.Second
	}
	answer, err := client.Do(built)
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxBody+1))
	if len(body) > maxBody {
		return response{}, fmt.Errorf("the response of %s is larger than %d MiB", built.URL.Redacted(), maxBody>>20)
	}
	return response{answer.StatusCode, answer.Header, string(body)}, err
}

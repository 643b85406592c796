package stores

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// VaultConfig says how to reach Vault or OpenBao.
type VaultConfig struct {
	Address, Namespace string
	// CAFile stands in for the system's CAs.
	CAFile string
	// Either TokenFile is set, or the AppRole's RoleID. The files are read when they are needed, so they may be replaced.
	TokenFile            string
	RoleID, SecretIDFile string
}

var errNoVault = errors.New("the master has no Vault; set vault-addr, with vault-token-file or vault-role-id")

type vault struct {
	VaultConfig
	address *url.URL
	client  *http.Client
	login   login
	reading singleflight.Group
}

func openVault(config VaultConfig, timeout time.Duration) (*vault, error) {
	if config == (VaultConfig{}) {
		return nil, nil
	}
	address, err := url.Parse(config.Address)
	switch {
	case err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http":
		return nil, errors.New("vault-addr takes a URL such as https://vault.example.org:8200")
	case (config.TokenFile == "") == (config.RoleID == ""):
		return nil, errors.New("vault-addr needs either vault-token-file or vault-role-id")
	case config.SecretIDFile != "" && config.RoleID == "":
		return nil, errors.New("vault-secret-id-file goes with vault-role-id")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxConnsPerHost, transport.MaxIdleConnsPerHost = parallelPrograms, parallelPrograms
	if config.CAFile != "" {
		certificates, err := os.ReadFile(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("vault-ca: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("vault-ca: %s holds no certificate in PEM", config.CAFile)
		}
	}
	return &vault{VaultConfig: config, address: address, client: &http.Client{Transport: transport, Timeout: timeout, CheckRedirect: toActiveServer}}, nil
}

// toActiveServer follows a standby's one redirect, unless that would send the token in the clear.
func toActiveServer(request *http.Request, earlier []*http.Request) error {
	if len(earlier) > 1 || request.URL.Scheme != earlier[0].URL.Scheme {
		return http.ErrUseLastResponse
	}
	return nil
}

// Vault returns the secret at a path of a KV engine, of either version. One that is not there is a [function.ErrNoSecret].
// With metadata, one of version 2 comes as Vault gives it, under data and metadata.
func (s *Stores) Vault(ctx context.Context, path string, metadata bool) (*value.Dict, error) {
	if path = strings.Trim(path, "/"); s.vault == nil {
		return nil, errNoVault
	} else if !fs.ValidPath(path) || path == "." {
		return nil, fmt.Errorf("%.100q is not a path in Vault", path)
	}
	data, err, _ := s.vault.reading.Do(fmt.Sprint(metadata, path), func() (any, error) {
		// Others share this call, and must not fail because its first caller has gone.
		return s.vault.read(context.WithoutCancel(ctx), path, metadata)
	})
	if err != nil {
		return nil, fmt.Errorf("%s in Vault: %w", path, err)
	}
	return value.DeepCopy(data.(*value.Dict)), nil
}

func (v *vault) read(ctx context.Context, path string, metadata bool) (*value.Dict, error) {
	mount, err := v.get(ctx, "sys/internal/ui/mounts/"+path)
	if errors.Is(err, function.ErrNoSecret) {
		return nil, fmt.Errorf("%s does not answer as Vault does; check vault-addr and vault-namespace", v.address)
	} else if err != nil {
		return nil, err
	}
	// To read another engine's path may make a credential, or hand out the master's own token.
	if kind := value.Str(mount.At("type")); kind != "kv" && kind != "generic" {
		return nil, fmt.Errorf("it is in an engine of the type %s, and only kv is read", kind)
	}
	if version, _ := value.Lookup(mount, "options:version", ":"); version != "2" {
		return v.get(ctx, path)
	}
	prefix := value.Str(mount.At("path"))
	whole, err := v.get(ctx, prefix+"data/"+strings.TrimPrefix(strings.TrimPrefix(path, prefix), "data/"))
	if err != nil || metadata {
		return whole, err
	}
	return dictAt(whole, "data")
}

func dictAt(answer *value.Dict, key string) (*value.Dict, error) {
	dict, found := answer.At(key).(*value.Dict)
	if !found {
		return nil, fmt.Errorf("the answer has no %s", key)
	}
	return dict, nil
}

var errDenied = errors.New("permission denied; check the path, and the master's token and its policy")

// get returns the data of an answer.
func (v *vault) get(ctx context.Context, path string) (*value.Dict, error) {
	var answer *value.Dict
	err := v.withToken(ctx, func(token string) (err error) {
		answer, err = v.ask(ctx, http.MethodGet, path, token, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	return dictAt(answer, "data")
}

func (v *vault) ask(ctx context.Context, method, path, token string, body []byte) (*value.Dict, error) {
	address := *v.address
	address.Path = strings.TrimSuffix(address.Path, "/") + "/v1/" + path
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for name, text := range map[string]string{"X-Vault-Request": "true", "X-Vault-Token": token, "X-Vault-Namespace": v.Namespace} {
		if text != "" {
			request.Header.Set(name, text)
		}
	}
	response, err := v.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s did not answer: %w", v.address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer+1))
	if err != nil {
		return nil, fmt.Errorf("%s broke off its answer: %w", v.address, err)
	} else if len(text) > largestAnswer {
		return nil, errTooLarge
	}
	return v.decode(response, text)
}

func (v *vault) decode(response *http.Response, text []byte) (*value.Dict, error) {
	var fault struct{ Errors []string }
	isVaults := json.Unmarshal(text, &fault) == nil
	switch {
	case response.StatusCode == http.StatusNotFound && isVaults && len(fault.Errors) == 0:
		return nil, function.ErrNoSecret
	case response.StatusCode == http.StatusForbidden:
		return nil, errDenied
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s answered %s: %.300s", v.address, response.Status, strings.Join(fault.Errors, "; "))
	}
	parsed, _ := value.ParseJSON(text) // its error may quote a secret
	answer, isDict := parsed.(*value.Dict)
	if !isDict {
		return nil, fmt.Errorf("%s does not answer as Vault does; check vault-addr", v.address)
	}
	return answer, nil
}

package stores

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// login is the token that an AppRole was given last.
type login struct {
	token  atomic.Pointer[string]
	shared singleflight.Group
}

// withToken calls use. If an AppRole's token is refused, it may have run out, so use is called once more with a new one.
func (v *vault) withToken(ctx context.Context, use func(token string) error) error {
	if v.TokenFile != "" {
		token, err := readCredential("vault-token-file", v.TokenFile)
		if err != nil {
			return err
		}
		return use(token)
	}
	held := v.login.token.Load()
	if held != nil {
		if err := use(*held); !errors.Is(err, errDenied) {
			return err
		}
	}
	_, err, _ := v.login.shared.Do("", func() (any, error) {
		if v.login.token.Load() != held {
			return nil, nil
		}
		return nil, v.logIn(ctx)
	})
	if err != nil {
		return fmt.Errorf("the master cannot log in: %w", err)
	}
	return use(*v.login.token.Load())
}

func (v *vault) logIn(ctx context.Context) error {
	credentials := value.NewDict("role_id", v.RoleID)
	if v.SecretIDFile != "" {
		secretID, err := readCredential("vault-secret-id-file", v.SecretIDFile)
		if err != nil {
			return err
		}
		credentials.Set("secret_id", secretID)
	}
	body, err := value.JSON(credentials)
	if err != nil {
		return err
	}
	answer, err := v.ask(ctx, http.MethodPost, "auth/approle/login", "", body)
	if err != nil {
		// It is not the secret that is missing.
		return errors.New(err.Error())
	}
	token, found := value.Lookup(answer, "auth:client_token", ":")
	if !found {
		return errors.New("the answer has no token")
	}
	v.login.token.Store(new(value.Str(token)))
	return nil
}

func readCredential(setting, file string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", setting, err)
	}
	words := strings.Fields(source.Text(data))
	if len(words) != 1 {
		return "", fmt.Errorf("%s: %s must hold one word", setting, file)
	}
	return words[0], nil
}

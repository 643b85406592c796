// Package docker manages containers, images, networks and volumes through the daemon's API.
// What needs the node's credentials or its files, such as a pull, goes through the node's own client.
package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the docker states.
func States() []state.Func {
	return state.Tentative(
		state.New("docker_container.running", "Run a container, and replace it when its image or its settings differ.", running).
			Watching(state.Typed(notified)).Without(strings.Fields(unsupportedSettings)...),
		state.New("docker_container.stopped", "Stop containers.", stopped),
		state.New("docker_container.absent", "Remove a container. Its volumes stay.", containerAbsent),
		state.New("docker_image.present", "Pull, build or load an image.", imagePresent).
			Watching(state.Typed(imageNotified)).Without("sls", "insecure_registry", "pillar", "pillarenv"),
		state.New("docker_image.absent", "Remove images.", imageAbsent),
		state.New("docker_network.present", "Have a network.", networkPresent).
			Without("containers", "ipam", "ipam_pools", "ipam_driver", "ipam_opts", "aux_addresses", "scope", "ingress", "skip_translate"),
		state.New("docker_network.absent", "Disconnect a network's containers, and remove it.", networkAbsent),
		state.New("docker_volume.present", "Have a volume.", volumePresent).Without("force"),
		state.New("docker_volume.absent", "Remove a volume, with all its data.", volumeAbsent),
	)
}

// refusal is an answer of the daemon that is no success.
type refusal struct {
	status  int
	Message string
}

func (r *refusal) Error() string { return "docker: " + r.Message }

// call makes one request. body and into may be nil.
func call(ctx context.Context, method, path string, query url.Values, body, into any) error {
	socket, isLocal := strings.CutPrefix(cmp.Or(os.Getenv("DOCKER_HOST"), "unix:///var/run/docker.sock"), "unix://")
	if !isLocal {
		return errors.New("DOCKER_HOST is not a unix:// socket, and no other is supported")
	}
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return err
		}
	}
	address := url.URL{Scheme: "http", Host: "docker", Path: path, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), &content)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	transport := http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err != nil {
			return nil, process.MissingError("Docker's daemon does not answer: " + err.Error())
		}
		return conn, nil
	}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil || response.StatusCode == http.StatusNotModified:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		refused := &refusal{response.StatusCode, response.Status}
		_ = json.Unmarshal(answer, refused) // Without a message, the status is all that there is to say.
		return refused
	case into == nil:
		return nil
	}
	return json.Unmarshal(answer, into)
}

func post(ctx context.Context, path string, query url.Values, body any) error {
	return call(ctx, http.MethodPost, path, query, body, nil)
}

func remove(ctx context.Context, path string, force bool) error {
	return call(ctx, http.MethodDelete, path, url.Values{"force": {fmt.Sprint(force)}}, nil, nil)
}

// inspect returns nil for what the daemon does not have.
func inspect[T any](ctx context.Context, path string) (*T, error) {
	found := new(T)
	err := call(ctx, http.MethodGet, path, nil, nil, found)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return found, nil
}

// checkName refuses what would lead to another path of the API.
func checkName(name string) error {
	if name == "" || strings.ContainsAny(name, "/ \t\r\n") || name[0] == '.' {
		return fmt.Errorf("%q is not a name that Docker takes", name)
	}
	return nil
}

func client(ctx context.Context, arguments ...string) (string, error) {
	return process.Command{Argv: append([]string{"docker"}, arguments...), User: process.WithHome("")}.Output(ctx)
}

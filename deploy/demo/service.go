package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// The shop is each node's service. It reads its files only when it starts, so a
// new version is seen only if the update has really restarted it.

const (
	aliveFile   = "alive.lock" // in the demo's folder
	runningFile = "running.lock"
	addressFile = "address"
)

type status struct {
	Node        string `json:"node"`
	Version     string `json:"version"`
	Conversions int    `json:"conversions"`
}

// runService serves from the current folder until it is told to stop, or the demo ends.
func runService() error {
	running := flock.New(runningFile)
	if err := running.Lock(); err != nil {
		return err
	}
	defer running.Close()
	var own status
	config, err := os.ReadFile("shop.json")
	if err == nil {
		err = json.Unmarshal(config, &own)
	}
	if err != nil {
		return err
	}
	conversions, _ := os.ReadFile("conversions") // there is none before the migration
	own.Conversions = bytes.Count(conversions, []byte("\n"))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ended := make(chan error, 3)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		if strings.HasSuffix(own.Version, "-broken") {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_ = json.NewEncoder(w).Encode(own)
	})
	routes.HandleFunc("POST /stop", func(http.ResponseWriter, *http.Request) { ended <- nil })
	go func() { ended <- http.Serve(listener, routes) }()
	go func() { ended <- flock.New(filepath.Join("../../..", aliveFile), flock.SetFlag(os.O_RDONLY)).RLock() }()
	if err := os.WriteFile(addressFile, []byte(listener.Addr().String()), 0o644); err != nil {
		return err
	}
	return errors.Join(<-ended, os.Remove(addressFile))
}

// restartService is what the states run, in the service's folder.
func restartService() error {
	program, err := os.Executable()
	if err == nil {
		err = stopService(".")
	}
	if err != nil {
		return err
	}
	service := exec.Command(program, "service", "run")
	service.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := service.Start(); err != nil {
		return err
	}
	return await(context.Background(), "the service", func() bool {
		_, _, err := askService(".")
		return err == nil
	})
}

// stopService returns once no service runs in home.
func stopService(home string) error {
	running := flock.New(filepath.Join(home, runningFile), flock.SetFlag(os.O_RDONLY))
	defer running.Close()
	return await(context.Background(), "the service to stop", func() bool {
		if free, err := running.TryLock(); free || errors.Is(err, fs.ErrNotExist) {
			return true
		}
		if _, response, err := request(home, http.MethodPost, "/stop"); err == nil {
			_ = response.Body.Close()
		}
		return false
	})
}

func askService(home string) (address string, got status, err error) {
	address, response, err := request(home, http.MethodGet, "/")
	if err != nil {
		return "", got, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&got)
	return address, got, err
}

func request(home, method, path string) (string, *http.Response, error) {
	address, err := os.ReadFile(filepath.Join(home, addressFile))
	if err != nil {
		return "", nil, err
	}
	request, err := http.NewRequest(method, "http://"+string(address)+path, nil)
	if err != nil {
		return "", nil, err
	}
	response, err := (&http.Client{Timeout: 5 * time.Second}).Do(request)
	return string(address), response, err
}

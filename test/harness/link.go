package harness

import (
	"io"
	"net/http"
	"strings"

	"github.com/stretchr/testify/require"
)

// JoinThrough starts a minion with the role pool behind each proxy, by ID, and waits until they are connected.
func (f *Fleet) JoinThrough(proxies map[string]*Proxy) {
	f.t.Helper()
	token := f.Token("--role", "pool")
	for id, proxy := range proxies {
		minion := f.Minion(id, "--token", token)
		minion.Address = proxy.Address
		minion.Launch()
	}
	for id := range proxies {
		f.Minions[id].AwaitOutput("connected to")
	}
}

// StartCtlThrough is StartCtl from behind a proxy.
func (f *Fleet) StartCtlThrough(proxy *Proxy, args ...string) *Process {
	f.t.Helper()
	f.WriteFile("far.yaml", strings.ReplaceAll(f.Read("master/admin.yaml"), f.Address, proxy.Address))
	return Start(f.t, "orchctl", append([]string{"--context", f.Path("far.yaml")}, args...)...)
}

// Size returns the length of a good answer to a GET, and keeps none of it.
func (w Web) Size(path string) int64 {
	w.t.Helper()
	response := w.open(http.MethodGet, path, "", nil)
	defer response.Body.Close()
	require.Equal(w.t, http.StatusOK, response.StatusCode)
	size, err := io.Copy(io.Discard, response.Body)
	require.NoError(w.t, err)
	return size
}

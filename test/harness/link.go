package harness

import "strings"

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

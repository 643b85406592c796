package master

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"

	"orch/internal/daemon/datadir"
	"orch/internal/daemon/idle"
	"orch/internal/rpc/client"
	"orch/master/internal/backup"
)

const (
	adminKey     = "admin.key"
	adminContext = "admin.yaml"
)

// writeAdminContext keeps admin.yaml pointing at this master. If admin.key is
// gone a new one is made, and the old one stops working.
func (d *daemon) writeAdminContext() error {
	_, missing := os.Stat(d.path(adminKey))
	key, seed, err := datadir.Key(d.path(adminKey))
	if err != nil {
		return err
	}
	public, err := key.PublicKey()
	if err != nil {
		return err
	}
	// A member's copy may be one that another master has since replaced, and must not bring that back.
	if d.member == nil || missing != nil {
		if err := d.Fleet.SetAdmin(public); err != nil {
			return err
		}
	}
	wanted, err := client.Context{Masters: d.addresses(), CA: string(d.ca.Bundle()), Key: string(seed)}.Marshal()
	if err != nil {
		return err
	}
	return writeIfChanged(d.path(adminContext), wanted)
}

// dropRevokedAdmin deletes a restored admin.key that was replaced after the backup, so that the master makes another.
func dropRevokedAdmin(path string, revoked *backup.Revoked) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	key, _, err := datadir.Key(path)
	if err != nil {
		return err
	}
	public, err := key.PublicKey()
	if err != nil || !revoked.Has(public) {
		return err
	}
	return os.Remove(path)
}

// keepAdminContext is for a cluster, where restarting the active master would only have it copy the old key from the next.
func (d *daemon) keepAdminContext(ctx context.Context) error {
	for idle.Pause(ctx, statusInterval) {
		if !d.member.active.Load() {
			continue
		} else if err := d.writeAdminContext(); err != nil {
			return err
		}
	}
	return nil
}

// addresses returns where orchctl on this machine reaches the masters.
func (d *daemon) addresses() (all []string) {
	for _, name := range slices.Sorted(maps.Keys(d.config.Peers)) {
		all = append(all, d.config.addressOf(name))
	}
	if d.member != nil {
		return all
	}
	address := *d.bus.Address().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return []string{address.String()}
}

func writeIfChanged(path string, wanted []byte) error {
	if current, _ := os.ReadFile(path); bytes.Equal(current, wanted) {
		return nil
	}
	return datadir.WriteFile(path, wanted)
}

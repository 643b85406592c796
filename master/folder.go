package master

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/nats-io/nkeys"

	"orch/internal/daemon/datadir"
	"orch/master/internal/backup"
	"orch/master/internal/pki"
	"orch/master/internal/signing"
	"orch/master/internal/store"
	"orch/master/internal/store/logfiles"
)

const (
	sealKey   = "seal.key"
	busCA     = "ca.pem"
	signingCA = "signing-ca.pem"
)

// keyFile is one that a data folder gets at its first start, and must keep.
type keyFile struct {
	name   string
	create func() ([]byte, error)
	check  func(content []byte) error
	// ifNew is what a new one in its place costs. It is empty if there can be none.
	ifNew string
}

func keyFiles() []keyFile {
	return []keyFile{
		{sealKey, store.NewSealKey, store.CheckSealKey, ""},
		{busCA, pki.NewCA, checkCA, "unless the CA has been rotated, delete ca.pem on each node and give it the new master-fingerprint, and make operators' contexts again"},
		{signingCA, signing.NewCA, checkCA, "nodes get new certificates at their next highstate"},
	}
}

func checkCA(content []byte) error {
	pair, err := tls.X509KeyPair(content, content)
	if err != nil {
		return err
	}
	ca := pair.Leaf
	// A flipped bit may be in either name.
	madeHere := ca.Issuer.CommonName == signing.CAName || ca.Subject.CommonName == signing.CAName
	selfIssued := madeHere || ca.Issuer.String() == ca.Subject.String()
	// An operator's own may be signed by another.
	if len(ca.AuthorityKeyId) > 0 || !selfIssued {
		return nil
	}
	if err := ca.CheckSignature(ca.SignatureAlgorithm, ca.RawTBSCertificate, ca.Signature); !errors.As(err, new(x509.InsecureAlgorithmError)) {
		return err
	}
	return nil
}

func (c Config) has(name string) bool {
	_, err := os.Stat(c.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// wasUsed reports whether the data folder has been started or restored, so that what it lacks has been lost.
func (c Config) wasUsed() bool {
	return slices.ContainsFunc([]string{backup.Sums, backup.Log, adminContext, logfiles.MarkFile}, c.has)
}

// openFolder fills a new data folder, or checks all of a used one but the log's files.
func (c Config) openFolder() (*logfiles.Files, error) {
	if err := store.CheckLayout(c.DataDir, c.mode()); err != nil {
		return nil, err
	}
	if !c.wasUsed() {
		for _, key := range keyFiles() {
			if _, err := datadir.ReadOrCreate(c.path(key.name), key.create); err != nil {
				return nil, err
			}
		}
	}
	if err := c.checkKeys(); err != nil {
		return nil, err
	}
	if err := backup.CheckSum(c.DataDir, backup.Log); errors.Is(err, backup.ErrSums) {
		return nil, err
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; empty the data folder, and restore the backup again", err)
	}
	if !c.has(backup.Sums) {
		if c.has(logfiles.MarkFile) {
			c.Log.Warn().Msgf("%s is missing, and is written again from the keys as they are", c.path(backup.Sums))
		}
		if err := backup.WriteSums(c.DataDir); err != nil {
			return nil, err
		}
	}
	return logfiles.Open(c.DataDir, slices.Sorted(maps.Keys(c.Peers)), c.Log), nil
}

func (c Config) checkKey(key keyFile) error {
	content, err := os.ReadFile(c.path(key.name))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing", c.path(key.name))
	} else if err != nil {
		return err
	}
	if err := key.check(content); err != nil {
		return fmt.Errorf("%s is damaged (%w)", c.path(key.name), err)
	}
	return backup.CheckSum(c.DataDir, key.name)
}

// isKeyDamaged reports whether an error of checkKey is about the key itself.
func isKeyDamaged(err error) bool {
	return !errors.Is(err, backup.ErrSums) && !errors.Is(err, fs.ErrPermission)
}

func (c Config) checkKeys() error {
	for _, key := range keyFiles() {
		err := c.checkKey(key)
		if err == nil {
			continue
		} else if !isKeyDamaged(err) {
			return err
		}
		otherwise := "the log cannot be read, and the master must begin again in an empty data folder"
		if key.ifNew != "" {
			otherwise = fmt.Sprintf("`orch-master salvage --data-dir %s FILE` writes a backup with a new one", c.DataDir)
		}
		return fmt.Errorf("%w. It never changes, so copy it from another master, or from any backup with `unzip -o BACKUP %s -d %s`. With neither, %s",
			err, key.name, c.DataDir, otherwise)
	}
	return c.checkAdminKey()
}

func (c Config) checkAdminKey() error {
	// One that cannot be read is reported by what uses it.
	if seed, err := os.ReadFile(c.path(adminKey)); err == nil && !isKey(seed) {
		return fmt.Errorf("%s is damaged; delete it, and the master makes another", c.path(adminKey))
	}
	return nil
}

func isKey(seed []byte) bool {
	_, err := nkeys.FromSeed(seed)
	return err == nil
}

// checkSingleLog comes before a single master's JetStream starts.
func (c Config) checkSingleLog(files *logfiles.Files) error {
	if backup.WasRestored(c.DataDir) && !c.has(backup.Log) && !c.has(adminContext) && !c.has(logfiles.Folder) {
		return fmt.Errorf("%s is missing; empty the data folder, and restore the backup again", c.path(backup.Log))
	}
	err := files.Check()
	// The mark may be gone with the log, or the folder may be from before there was one.
	if err == nil && !c.has(backup.Log) && (c.has(adminContext) || backup.WasRestored(c.DataDir)) {
		err = files.CheckNotEmpty()
	}
	if logfiles.IsDamage(err) {
		return fmt.Errorf("%w. The master does not start on it, and has left it as it is. %s", err, c.wayBack())
	} else if err != nil {
		return err
	}
	return files.Begin()
}

// wayBack says what to do about a log that cannot be rebuilt.
func (c Config) wayBack() string {
	const steps = "`orch-master salvage --data-dir %[1]s FILE` saves what is left as a backup, and says what is lost. " +
		"Then move %[1]s aside, and run `orch-master restore --data-dir %[1]s FILE` with that file or your last backup"
	if len(c.Peers) > 0 {
		return fmt.Sprintf("stop every master; on each, "+steps+", the same one on all", c.DataDir)
	}
	return fmt.Sprintf(steps, c.DataDir)
}

// watchSingleLog ends a single master whose log is damaged under it, since what it acknowledged from then on might not last.
func (d *daemon) watchSingleLog(ctx context.Context) error {
	err := d.files.Watch(ctx)
	if !logfiles.IsDamage(err) {
		return err
	}
	// Its memory is still whole. If this fails, salvage says how much is lost.
	_ = d.Store.Preserve()
	return fmt.Errorf("%w. %s", err, d.config.wayBack())
}

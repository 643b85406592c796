package pkg

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The lab has only dnf 4, so these texts follow dnf 5's source.

func TestTransactionOfDnf5(t *testing.T) {
	assert.Equal(t, map[string]string{"bash": "5.2.37-1.fc42", "kernel": "6.15.4-200.fc42", "new-name": "2:2.0-1.fc42"}, parseTransaction(`
Package             Arch   Version           Repository      Size
Removing:
 kernel             x86_64 6.14.0-63.fc42    fedora       0.0   B
Upgrading:
 bash               x86_64 0:5.2.37-1.fc42   updates      8.2 MiB
   replacing bash   x86_64 0:5.2.36-1.fc42   fedora       8.2 MiB
Installing:
 kernel             x86_64 6.15.4-200.fc42   updates      0.0   B
Installing dependencies:
 new-name           noarch 2:2.0-1.fc42      updates      1.0 KiB
   replacing old    noarch 0:1.0-1.fc42      fedora       1.0 KiB
Skipping packages with broken dependencies:
 broken             x86_64 0:3-1.fc42        updates      1.0 KiB

Transaction Summary:
 Installing:         2 packages
 Upgrading:          1 package

Total size of inbound packages is 2 MiB. Need to download 2 MiB.
`))
}

func TestHoldsOfDnf5(t *testing.T) {
	names, err := parseVersionlock5(`version = "1.0"
[[packages]]
name = "kubelet" # held by hand
[[packages.conditions]]
key = "evr"
comparator = "="
value = "1.33.4-150500.1.1"

[[packages]]
name = "kubeadm"
conditions = [{key = "evr", comparator = "!=", value = "1.33.5-150500.1.1"}]
`)
	require.NoError(t, err)
	assert.Equal(t, []string{"kubelet"}, names, "one version that is shut out is no hold")
}

func TestAllExcludesInTheWordsOfBothDnfs(t *testing.T) {
	assert.Contains(t, dnfCommand(options{DisableExcludes: "all"}), "--setopt=disable_excludes=all,*")
	assert.Contains(t, dnfCommand(options{DisableExcludes: "kubernetes"}), "--setopt=disable_excludes=kubernetes")
}

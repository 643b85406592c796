//go:build lab && sites

package lab

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

// signedKubernetesRPMs makes two versions of programs that print their own, and two keys, of which "ours" signs.
const signedKubernetesRPMs = `
mkdir -p /etc/rpm /srv/rpms; echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros; rpm --initdb
for name in kubeadm kubelet; do for version in 1.34.3 1.34.4; do
cat >/tmp/$name-$version.spec <<SPEC
Name: $name
Version: $version
Release: 1.1
Summary: sample
License: none
AutoReqProv: no
%description
%install
mkdir -p %{buildroot}/usr/bin
printf '#!/bin/sh\necho $name $version\n' >%{buildroot}/usr/bin/$name
%files
%attr(755,root,root) /usr/bin/$name
SPEC
done; done
rpmbuild --quiet -bb --define '_rpmdir /srv/rpms' --define '__os_install_post %nil' /tmp/*.spec
for key in ours other; do
	gpg --batch --passphrase '' --quick-generate-key $key rsa2048
	gpg --export --armor =$key >/srv/$key.asc
done
rpmsign --define '_gpg_name ours' --define '__gpg /usr/bin/gpg' --addsign /srv/rpms/*/*.rpm
createrepo_c -q /srv/rpms
ln -s /bin/busybox /usr/local/bin/cpio
echo '"$2"' >/srv/daemon.sh`

func TestSitesPreflightWithDnf(t *testing.T) {
	n := startStandalone(t, "dnf", "dnf-plugins-core", "rpm", "createrepo-c", "gnupg", "busybox-static")
	n.sh(`find /usr/lib/python3/dist-packages/dnf-plugins -name '*.py' ! -name versionlock.py ! -name download.py -delete
		echo 'exclude=kube*' >>/etc/dnf/dnf.conf`)
	preflightFetchesSignedRPMs(n, "RedHat")
}

func TestSitesPreflightWithZypper(t *testing.T) {
	preflightFetchesSignedRPMs(startStandalone(t, "zypper", "rpm", "createrepo-c", "gnupg", "busybox-static"), "Suse")
}

func preflightFetchesSignedRPMs(n standalone, family string) {
	t := n.t
	n.sh(signedKubernetesRPMs)
	n.Copy(t, filepath.Join(checkout(t), "states/kubernetes/upgrade/preflight.sh"), "/srv/preflight.sh")
	command := func(key, version string) string {
		return "FAMILY=" + family + " REPOSITORY=file:///srv/rpms KEY=/srv/" + key + ".asc DAEMON=/srv/daemon.sh " +
			"KUBELET_SETTINGS= FLAGS= WAIVED= DRY_RUN=yes bash /srv/preflight.sh " + version + " none"
	}
	assert.Equal(t, "kubelet 1.34.3", n.sh(command("ours", "1.34.3")))
	assert.Contains(t, n.sh("! "+command("other", "1.34.3")+" 2>&1"), "is not signed with the pillar's")
	assert.NotZero(t, n.Try(t, "bash", "-c", command("ours", "1.34.5")).Code)

	n.Write(t, "/srv/states/confined.sls", `{{ salt['cmd.shell']('`+command("ours", "1.34.3")+` 2>/dev/null') | json }}: test.nop`, 0o644)
	assert.Contains(t, n.Try(t, localCall("state.apply", "confined", "test=True")...).Stdout, "test_|-kubelet 1.34.3_|-")
	assert.Empty(t, n.sh("rpm -qa"), "neither a package nor a key was installed")
}

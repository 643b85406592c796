name: orch-master
description: Master of orch, which picks nodes, runs plans across them and keeps the results
version: ${VERSION}
version_schema: none
arch: ${ARCHITECTURE}
maintainer: orch
section: admin
depends: [orchctl, systemd]
suggests: [git]
contents:
  - {src: bin/orch-master, dst: /usr/bin/orch-master}
  - {src: deploy/systemd/orch-master.service, dst: /usr/lib/systemd/system/orch-master.service}
  - {src: deploy/systemd/orch-master.sysusers, dst: /usr/lib/sysusers.d/orch-master.conf}
  - {src: deploy/examples/master.yaml, dst: /etc/orch/master.yaml, type: config|noreplace}
  - {src: deploy/salt/orch-minion/init.sls, dst: /usr/share/orch/salt/orch-minion/init.sls}
  - {src: share/man/man1/orch-master.1.gz, dst: /usr/share/man/man1/orch-master.1.gz}
  - {src: share/bash-completion/completions/orch-master, dst: /usr/share/bash-completion/completions/orch-master}
  - {src: share/fish/vendor_completions.d/orch-master.fish, dst: /usr/share/fish/vendor_completions.d/orch-master.fish}
  - {src: share/zsh/site-functions/_orch-master, dst: /usr/share/zsh/vendor-completions/_orch-master, packager: deb}
  - {src: share/zsh/site-functions/_orch-master, dst: /usr/share/zsh/site-functions/_orch-master, packager: rpm}
scripts:
  preinstall: deploy/package/master-installing.sh
  postinstall: deploy/package/master-installed.sh
  preremove: deploy/package/master-removing.sh

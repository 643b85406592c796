name: orch-minion
description: Minion of orch, which applies states and runs jobs on a node
version: ${VERSION}
version_schema: none
arch: ${ARCHITECTURE}
maintainer: orch
section: admin
contents:
  - {src: bin/orch-minion, dst: /usr/bin/orch-minion}
  - {src: deploy/systemd/orch-minion.service, dst: /usr/lib/systemd/system/orch-minion.service}
  # `orch-minion join` writes /etc/orch/minion.yaml, so the package does not own it and no upgrade asks about it.
  - {src: deploy/examples/minion.yaml, dst: /usr/share/orch/minion.yaml}
  - {src: share/man/man1/orch-minion.1.gz, dst: /usr/share/man/man1/orch-minion.1.gz}
  - {src: share/bash-completion/completions/orch-minion, dst: /usr/share/bash-completion/completions/orch-minion}
  - {src: share/fish/vendor_completions.d/orch-minion.fish, dst: /usr/share/fish/vendor_completions.d/orch-minion.fish}
  - {src: share/zsh/site-functions/_orch-minion, dst: /usr/share/zsh/vendor-completions/_orch-minion, packager: deb}
  - {src: share/zsh/site-functions/_orch-minion, dst: /usr/share/zsh/site-functions/_orch-minion, packager: rpm}
scripts:
  postinstall: deploy/package/minion-installed.sh
  preremove: deploy/package/minion-removing.sh

name: orchctl
description: Command line of orch, which configures a fleet and updates it without taking it down
version: ${VERSION}
version_schema: none
arch: ${ARCHITECTURE}
maintainer: orch
section: admin
contents:
  - {src: bin/orchctl, dst: /usr/bin/orchctl}
  - {src: share/man/man1/orchctl.1.gz, dst: /usr/share/man/man1/orchctl.1.gz}
  - {src: share/bash-completion/completions/orchctl, dst: /usr/share/bash-completion/completions/orchctl}
  - {src: share/fish/vendor_completions.d/orchctl.fish, dst: /usr/share/fish/vendor_completions.d/orchctl.fish}
  - {src: share/zsh/site-functions/_orchctl, dst: /usr/share/zsh/vendor-completions/_orchctl, packager: deb}
  - {src: share/zsh/site-functions/_orchctl, dst: /usr/share/zsh/site-functions/_orchctl, packager: rpm}

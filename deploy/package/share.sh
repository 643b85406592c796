#!/bin/bash
# Usage, from the top of the checkout: share.sh PROGRAMS SHARE
# Puts the man pages, and the shell completions that the programs in the folder PROGRAMS print, under SHARE, laid out as /usr/share is.
set -euo pipefail
umask 022
programs=$1 share=$2

mkdir -p "$share"/{man/man1,bash-completion/completions,fish/vendor_completions.d,zsh/site-functions}
for program in orchctl orch-master orch-minion; do
	gzip -9n <"deploy/man/$program.1" >"$share/man/man1/$program.1.gz"
	"$programs/$program" completion bash >"$share/bash-completion/completions/$program"
	"$programs/$program" completion fish >"$share/fish/vendor_completions.d/$program.fish"
	"$programs/$program" completion zsh >"$share/zsh/site-functions/_$program"
done

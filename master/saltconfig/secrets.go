package saltconfig

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/value"
	"orch/master/internal/stores"
)

// externalPillars carries over those that are not git, and returns the places of those that are.
func (i *Import) externalPillars(statesInGit bool) (places []place) {
	modules := text(i.take("extension_modules"))
	shared := i.takeShared("git_pillar_", "branch", "env")
	carried := value.NewList()
	for _, entry := range items(i.take("ext_pillar")) {
		switch kind, settings := named(entry); kind {
		case "git":
			places = append(places, i.gitPillar(settings, shared)...)
		case "gpg":
			// The PGP messages of every pillar are decrypted.
		default:
			// One that cannot work stays too. Without it, nodes would get a pillar that lacks something.
			carried.Append(value.NewDict(kind, settings))
			i.checkExternal(value.NewDict(kind, settings), modules, statesInGit)
		}
	}
	if len(carried.Items) > 0 {
		i.Settings.Set("ext-pillar", carried)
		i.private = true
	}
	if modules != "" && exists(filepath.Join(modules, "pillar")) {
		i.Settings.Set("extension-modules", modules)
	} else if modules != "" {
		i.leave("extension_modules", "only external pillars are taken from it, and it has no pillar/")
	}
	return places
}

func (i *Import) checkExternal(entry *value.Dict, modules string, statesInGit bool) {
	written, _ := value.JSON(entry) // what cannot be written cannot be parsed either
	external, err := stores.ParseExternal(string(written))
	file := "pillar/" + external.Kind + ".py"
	inRoot := func(root string) bool { return exists(filepath.Join(root, "_"+file)) }
	switch {
	case err != nil:
		i.leave("ext_pillar", "%v. THE MASTER DOES NOT START until that entry of ext-pillar is fixed", err)
	case external.Kind == stores.KindVault && i.salt.At("vault") == nil:
		i.leave("ext_pillar", "vault has no settings. THE MASTER DOES NOT START until vault-addr is set")
	case !external.IsPython() || modules != "" && exists(filepath.Join(modules, file)) || slices.ContainsFunc(i.baseRoots, inRoot):
	case statesInGit:
		i.leave("ext_pillar", "%s is not built in. NO STATE RUNS unless a repository has _%s; or replace it with a cmd_yaml", external.Kind, file)
	default:
		i.leave("ext_pillar", "%s is not built in. NO STATE RUNS until you add _%s to the states, or replace it with a cmd_yaml", external.Kind, file)
	}
}

func (i *Import) vault() {
	settings := options(i.take("vault"))
	if settings.Len() == 0 {
		return
	}
	// Newer Salt has the first three under server.
	settings.Update(options(settings.At("server")))
	auth := options(settings.At("auth"))
	set := func(name string, v any) {
		if given, _ := v.(string); given != "" {
			i.Settings.Set(name, given)
		}
	}
	keep := func(setting, file string, credential any) {
		set(setting, filepath.Join(i.folder, file))
		if given, _ := credential.(string); given != "" && !strings.HasPrefix(given, "sdb://") {
			i.Files[file] = File{Text: given + "\n", Private: true}
		} else {
			i.Steps = append(i.Steps, "Put the credential for Vault in "+filepath.Join(i.folder, file)+", for the user orch alone to read.")
		}
	}
	set("vault-addr", settings.At("url"))
	set("vault-namespace", settings.At("namespace"))
	set("vault-ca", settings.At("verify"))
	if auth.At("method") != "approle" {
		keep("vault-token-file", "vault-token", auth.At("token"))
	} else if set("vault-role-id", auth.At("role_id")); auth.Has("secret_id") {
		keep("vault-secret-id-file", "vault-secret-id", auth.At("secret_id"))
	}
	if settings.At("verify") == false {
		i.leave("vault", "certificates are always checked; name a private CA in vault-ca")
	}
	if mount := cmp.Or(text(auth.At("approle_mount")), "approle"); mount != "approle" {
		i.leave("vault", "the master logs in only at auth/approle; have Vault's agent log in at %s, and set vault-token-file", mount)
	}
	i.private = true
	i.leave("vault", "nodes get no token, so vault.read_secret works only in pillar files. The master's own policy must let it read those paths")
}

func (i *Import) gpg() {
	keys := cmp.Or(text(i.take("gpg_keydir")), filepath.Join(i.dir, "gpgkeys"))
	if exists(keys) || i.fileOf["gpg_keydir"] != "" {
		i.Steps = append(i.Steps, "Once the master runs, give it the PGP keys: gpg --homedir "+shellquote.Join(keys)+" --export-secret-keys --armor | orchctl secret import-key -")
	}
}

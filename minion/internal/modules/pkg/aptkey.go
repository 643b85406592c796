package pkg

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/process"
)

const aptTrustedFolder = "/etc/apt/trusted.gpg.d"

// aptKey returns the file for a repository's keys, and adds it to edits unless it already holds them.
func (p packages) aptKey(ctx context.Context, args repoArgs, source aptSource, edits rewrites) (string, error) {
	if len(args.KeyIDs) > 0 {
		return receiveKeys(ctx, args, source.option("signed-by"), edits)
	} else if args.KeyText == "" && len(args.KeyURL) == 0 {
		return "", nil
	}
	texts, file := flags(args.KeyText != "", args.KeyText), source.option("signed-by")
	for _, location := range args.KeyURL {
		text, err := fetch.Text(ctx, p.env, fetch.Unverified(location))
		if err != nil {
			return file, err
		}
		texts = append(texts, text)
	}
	keys, err := joinKeys(texts, filepath.Ext(file) == ".asc")
	if err != nil {
		return file, err
	}
	if !filepath.IsAbs(file) {
		// Named for the repository, so that two never fight over one file, and a new key takes the old one's place.
		file = trustedFile(aptTrustedFolder, source.identity())
		if err := dropOlderCopies(aptTrustedFolder, keys, edits); err != nil {
			return file, err
		}
	}
	present, err := disk.Read(file)
	if err == nil && present != keys {
		edits[file] = keys
	}
	return file, err
}

func trustedFile(folder, namedFor string) string {
	sum := sha256.Sum256([]byte(namedFor))
	return filepath.Join(folder, fmt.Sprintf("orch-%x.gpg", sum[:8]))
}

// dropOlderCopies removes the files, named for their content, in which orch once kept these keys.
// apt takes the first copy of a key that it finds, so an expired one could hide its renewal.
func dropOlderCopies(folder, keyring string, edits rewrites) error {
	wanted, err := splitKeys(keyring)
	if err != nil {
		return err
	}
	isOther := func(key signingKey) bool {
		return !slices.ContainsFunc(wanted, func(k signingKey) bool { return k.primary == key.primary })
	}
	for _, file := range filesMatching(filepath.Join(folder, "orch-*.gpg")) {
		text, err := disk.Read(file)
		if err != nil {
			return err
		}
		held, err := splitKeys(text)
		if err == nil && file == trustedFile(folder, text) && !slices.ContainsFunc(held, isOther) {
			edits[file] = ""
		}
	}
	return nil
}

// errNotRenewed is for keys that still serve, though their source cannot be asked for newer ones.
var errNotRenewed = errors.New("the key in use stays, since its source could not be asked for a renewal")

// keyIDs returns IDs and fingerprints as gpg prints them.
func keyIDs(written []string) (ids []string, _ error) {
	for _, id := range written {
		id = strings.ToUpper(strings.TrimPrefix(strings.ReplaceAll(id, " ", ""), "0x"))
		if _, err := hex.DecodeString(id); err != nil || len(id) < 8 {
			return nil, fmt.Errorf("keyid %q is not a key's ID or fingerprint in hex", id)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// receiveKeys is aptKey for keys that are on a keyserver.
func receiveKeys(ctx context.Context, args repoArgs, file string, edits rewrites) (string, error) {
	ids, err := keyIDs(args.KeyIDs)
	if err != nil {
		return file, err
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(aptTrustedFolder, "orch-"+ids[0]+".gpg")
	}
	home, err := os.MkdirTemp("", "orch-gpg-")
	if err != nil {
		return file, err
	}
	// gpg's daemons end when their folder is gone.
	defer os.RemoveAll(home)
	gpg := func(arguments ...[]string) (string, error) {
		return process.Output(ctx, append([]string{"gpg", "--batch", "--homedir", home}, slices.Concat(arguments...)...)...)
	}
	armor := flags(filepath.Ext(file) == ".asc", "--armor")
	listing, _ := gpg([]string{"--with-colons", "--show-keys", file}) // A file that is not there has no keys.
	complete := !slices.ContainsFunc(ids, func(id string) bool { return !strings.Contains(listing, id+":") })
	var before string
	if complete {
		// What is received is merged into the file's keys, so a keyserver that lags takes nothing back.
		if _, err := gpg([]string{"--import", file}); err != nil {
			return file, err
		}
		if before, err = gpg(armor, []string{"--export"}); err != nil {
			return file, err
		}
	}
	_, err = gpg([]string{"--keyserver", args.KeyServer, "--recv-keys"}, ids)
	if err != nil && complete && !strings.Contains(listing, "pub:e:") {
		return file, fmt.Errorf("%w: %w", errNotRenewed, err)
	} else if err != nil {
		return file, err
	}
	keys, err := gpg(armor, []string{"--export"}, flags(!complete, ids...))
	if err == nil && keys == "" {
		err = fmt.Errorf("%s has no usable key %s", args.KeyServer, strings.Join(ids, ", "))
	} else if err == nil && keys != before {
		edits[file] = keys
	}
	return file, err
}

// joinKeys makes one keyring of keys, each armored or binary. apt tells which a file is by its suffix.
func joinKeys(texts []string, armored bool) (string, error) {
	var keyring strings.Builder
	for _, text := range texts {
		packets, err := dearmor(text)
		switch {
		case err != nil:
			return "", err
		case armored && packets == text:
			return "", errors.New("the key is binary, so the signed-by file must end in .gpg, not .asc")
		case armored:
			packets = endLine(text)
		}
		keyring.WriteString(packets)
	}
	return keyring.String(), nil
}

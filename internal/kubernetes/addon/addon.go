// Package addon reads the add-ons that a release lists, and compares them with a cluster's and with a lock file.
package addon

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"orch/internal/salt/function/args"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
)

// PodNetwork is the name of the add-on that a release's pod_network_manifest is.
const PodNetwork = "pod-network"

// Edition tells one manifest of an add-on from another.
type Edition struct {
	// Version is that of the software, and may be empty.
	Version         string `json:"version" yaml:"version"`
	ManifestVersion int    `json:"manifest_version" yaml:"manifest_version"`
	// SHA256 is of the manifest, and empty until that has been read.
	SHA256 string `json:"sha256" yaml:"sha256"`
}

func (e Edition) sameNumbers(other Edition) bool {
	return e.Version == other.Version && e.ManifestVersion == other.ManifestVersion
}

// Addon is an add-on as a release lists it.
type Addon struct {
	Name string `yaml:"-"`
	// Source is a salt:// or other URL, or a path on the control-plane nodes.
	Source  string `yaml:"source"`
	Edition `yaml:",inline"`
}

// listing is the pillar of one add-on.
type listing struct {
	Source          string `arg:"source,required"`
	SHA256          string `arg:"sha256"`
	Version         any    `arg:"version"`
	ManifestVersion int    `arg:"manifest_version" default:"1"`
}

// Of returns the add-ons of a release, its pod network first and then in the pillar's order.
// Those whose manifests are in states have their SHA256.
func Of(pillar *value.Dict, release string, states fs.FS) ([]Addon, error) {
	key := "releases:" + release + ":addons"
	written := holds(pillar, release).At("addons")
	listed, isDict := written.(*value.Dict)
	if !isDict && written != nil {
		return nil, fmt.Errorf("the pillar %s must be a dict, such as {dex: {source: salt://addons/dex.yaml}}", key)
	}
	var addons []Addon
	if settings := holds(pillar, release).At("pod_network_manifest"); settings != nil {
		network, err := read(PodNetwork, settings, states)
		if err != nil {
			return nil, fmt.Errorf("the pillar releases:%s:pod_network_manifest: %w", release, err)
		} else if listed.Has(PodNetwork) {
			return nil, fmt.Errorf("the pillar %s:%s has the name that the release's pod_network_manifest goes by; keep one of the two", key, PodNetwork)
		}
		addons = append(addons, network)
	}
	for name, settings := range listed.All() {
		a, err := read(value.Str(name), settings, states)
		if err != nil {
			return nil, fmt.Errorf("the pillar %s:%s: %w", key, value.Str(name), err)
		}
		addons = append(addons, a)
	}
	return addons, nil
}

// Latest returns the last release that names a Kubernetes version, and that version.
func Latest(pillar *value.Dict) (release, version string) {
	releases, _ := pillar.At("releases").(*value.Dict)
	for name := range releases.All() {
		if named := holds(pillar, value.Str(name)).At("kubernetes"); named != nil {
			release, version = value.Str(name), value.Str(named)
		}
	}
	return release, version
}

// holds finds a release by the text of its name, which the pillar may have as a number.
func holds(pillar *value.Dict, release string) *value.Dict {
	releases, _ := pillar.At("releases").(*value.Dict)
	for name, contents := range releases.All() {
		if dict, isDict := contents.(*value.Dict); isDict && value.Str(name) == release {
			return dict
		}
	}
	return nil
}

func read(name string, settings any, states fs.FS) (Addon, error) {
	if !regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`).MatchString(name) {
		return Addon{}, errors.New("a name has only small letters, digits, dots and dashes")
	}
	dict, isDict := settings.(*value.Dict)
	if !isDict {
		return Addon{}, errors.New("it must be a dict with the source of the manifest")
	}
	params := args.Params[listing]()
	if unknown := args.Unknown(params, dict); len(unknown) > 0 {
		return Addon{}, fmt.Errorf("%s is not a setting%s", unknown[0], suggest.Hint(unknown[0], args.Names(params)))
	}
	l, err := args.Bind[listing](params, nil, dict)
	if err != nil {
		return Addon{}, err
	}
	// As numbers, 1.10 and 1.1 would be the same version.
	version, isText := l.Version.(string)
	if !isText && l.Version != nil {
		return Addon{}, errors.New("version must be text; put it in quotes")
	}
	a := Addon{Name: name, Source: l.Source, Edition: Edition{Version: version, ManifestVersion: l.ManifestVersion, SHA256: l.SHA256}}
	if file, inTree := a.File(); inTree {
		manifest, err := fs.ReadFile(states, file)
		if err != nil {
			return Addon{}, fmt.Errorf("%s cannot be read: %w", a.Source, err)
		}
		a.SHA256 = Sum(manifest)
	}
	return a, nil
}

// File returns the manifest's path in the state tree, and whether it is there.
func (a Addon) File() (string, bool) {
	file, inTree := strings.CutPrefix(a.Source, "salt://")
	file, _, _ = strings.Cut(file, "?saltenv=")
	return file, inTree
}

// Sum returns the SHA-256 of a manifest, whichever line ends it was saved with.
func Sum(manifest []byte) string {
	return tree.Sum([]byte(strings.ReplaceAll(source.Text(manifest), "\r\n", "\n")))
}

package pkg

import (
	"context"
	"encoding/xml"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/glob"
	"orch/minion/internal/disk"
)

// usualPriority is that of a repository which has no other, for dnf and zypper alike. The lowest number wins.
const usualPriority = 99

// priorities are the settings that give repositories a priority. The last that matches counts.
type priorities []prioritySetting

type prioritySetting struct {
	pattern  string
	priority int
}

func (p priorities) of(repository string) int {
	for _, setting := range slices.Backward(p) {
		if setting.pattern == repository || glob.Match(setting.pattern, repository) {
			return setting.priority
		}
	}
	return usualPriority
}

// with adds a line of the form KEY=VALUE, if it sets a priority.
func (p priorities) with(pattern, line string) priorities {
	key, text, _ := strings.Cut(line, "=")
	priority, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || strings.TrimSpace(key) != "priority" {
		return p
	}
	return append(p, prioritySetting{pattern, priority})
}

// priorities reads dnf's files, since its queries neither heed nor show them.
func (d dnf) priorities(o options) (found priorities, _ error) {
	for _, file := range filesMatching(append(d.repositories(), dnf5Overrides)...) {
		text, err := disk.Read(file)
		if err != nil {
			return nil, err
		}
		section := ""
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, "[") {
				section = strings.Trim(line, "[] \t\r\n")
			}
			found = found.with(section, line)
		}
	}
	for _, setting := range o.SetOpt {
		if at := strings.LastIndex(setting, ".priority="); at > 0 {
			found = found.with(setting[:at], setting[at+1:])
		}
	}
	return found, nil
}

// priorities has each repository under both its names, since a search shows either.
func (zypper) priorities(ctx context.Context) (found priorities, _ error) {
	out, err := run(ctx, zypperCommand(options{}, []string{"--xmlout", "repos"})...)
	if err := forgive(err, zypperNoRepos); err != nil {
		return nil, err
	}
	var stream struct {
		Repositories []struct {
			Alias    string `xml:"alias,attr"`
			Name     string `xml:"name,attr"`
			Priority int    `xml:"priority,attr"`
		} `xml:"repo-list>repo"`
	}
	err = xml.Unmarshal([]byte(out), &stream)
	for _, r := range stream.Repositories {
		found = append(found, prioritySetting{r.Alias, r.Priority}, prioritySetting{r.Name, r.Priority})
	}
	return found, err
}

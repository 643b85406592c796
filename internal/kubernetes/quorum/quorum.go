// Package quorum describes how the members of an etcd cluster stand, and says which of them it can spare.
// A minion makes the report, and both it and the master judge it.
package quorum

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Member is one member of etcd.
type Member struct {
	// ID is in hex, as etcdctl shows it.
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	PeerURLs   []string `json:"peer_urls"`
	ClientURLs []string `json:"client_urls"`
	Learner    bool     `json:"learner"`

	Version string `json:"version,omitempty"`
	Leader  bool   `json:"leader,omitempty"`
	// Applied is the raft index that it has reached.
	Applied uint64 `json:"applied,omitempty"`
	// Problem is empty for a member that is healthy and caught up.
	Problem string `json:"problem,omitempty"`
}

// String names the member, which has no name until it has started.
func (m Member) String() string {
	if m.Name == "" {
		return strings.Join(m.PeerURLs, ",")
	}
	return m.Name
}

// Report is every member, as each answered just now.
type Report []Member

// Err names the members that are not healthy.
func (r Report) Err() error {
	var problems []string
	for _, m := range r {
		if m.Problem != "" {
			problems = append(problems, fmt.Sprintf("the etcd member %s %s", m, m.Problem))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(problems, "; "))
}

// Spare refuses the removal of members, in the order given, if etcd lacks a quorum before or after any of them.
func (r Report) Spare(ids ...string) error {
	if err := r.quorate(); err != nil {
		return fmt.Errorf("etcd has no quorum: %w. Bring members back, or else: orchctl run etcd.restore", err)
	}
	left := slices.Clone(r)
	for _, id := range ids {
		at := slices.IndexFunc(left, func(m Member) bool { return m.ID == id })
		if at < 0 {
			continue
		}
		going := left[at]
		left = slices.Delete(left, at, at+1)
		if !slices.ContainsFunc(left, func(m Member) bool { return !m.Learner }) {
			return fmt.Errorf("%s is the last member of etcd; add another first, with: orchctl run install", going)
		}
		if err := left.quorate(); err != nil {
			return fmt.Errorf("without %s etcd would have no quorum: %w. Fix or remove the unhealthy members first", going, err)
		}
	}
	return nil
}

func (r Report) quorate() error {
	voters, healthy := 0, 0
	for _, m := range r {
		if m.Learner {
			continue
		}
		if voters++; m.Problem == "" {
			healthy++
		}
	}
	if healthy > voters/2 {
		return nil
	}
	return fmt.Errorf("%d of %d voting members are healthy (%w)", healthy, voters, r.Err())
}

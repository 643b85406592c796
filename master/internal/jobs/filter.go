package jobs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/glob"
	"orch/master/internal/store"
	"orch/proto"
)

// A filter is tried on every job, with the lock held.
const longestFilter = 256

// List returns the latest jobs that a request asks for, newest first.
func (b *Board) List(request *proto.JobListRequest) (*proto.JobList, error) {
	return b.ListFor(request, func(*proto.Job) bool { return true })
}

// ListFor is List for an operator who reads the arguments and targets of only some jobs. A search must not spell out the others.
func (b *Board) ListFor(request *proto.JobListRequest, reads func(*proto.Job) bool) (*proto.JobList, error) {
	if max(len(request.Search), len(request.Function)) > longestFilter {
		return nil, fmt.Errorf("a search, or a pattern of functions, may take %d bytes at most", longestFilter)
	}
	limit, words := int(cmp.Or(request.Limit, 50)), strings.Fields(strings.ToLower(request.Search))
	var list proto.JobList
	err := b.store.Update(func(*store.Tx) error {
		history, err := b.historyBefore(request.Before)
		for at := len(history) - 1; at >= 0 && len(list.Jobs) < limit; at-- {
			if j := history[at]; j.isListed(request) && j.mentions(words, reads) {
				list.Jobs = append(list.Jobs, j.summary(request.Node))
			}
		}
		return err
	})
	return &list, err
}

// historyBefore returns the jobs that are older than one, or for "" all of them.
func (b *Board) historyBefore(id string) ([]*job, error) {
	if id == "" {
		return b.history, nil
	}
	j, err := b.find(id)
	if err != nil {
		return nil, err
	}
	return b.history[:slices.Index(b.history, j)], nil
}

func (j *job) summary(node string) *proto.JobSummary {
	summary := &proto.JobSummary{Job: shown(j.spec), Counts: make([]uint32, len(proto.NodeStatus_name))}
	for _, t := range j.tasks {
		summary.Counts[t.status]++
	}
	if t := j.tasks[node]; t != nil {
		summary.NodeStatus = new(t.status)
	}
	return summary
}

// mentions reports whether what is shown of a job holds each of some words, which are in lower case.
func (j *job) mentions(words []string, reads func(*proto.Job) bool) bool {
	if len(words) == 0 {
		return true
	}
	shown := []string{j.spec.Id, j.spec.Function, j.spec.Operator, j.spec.Run}
	if reads(j.spec) {
		shown = append(shown, j.spec.Arguments, j.spec.Target)
	}
	text := strings.ToLower(strings.Join(shown, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// isListed reports whether a job passes every filter of a request.
func (j *job) isListed(request *proto.JobListRequest) bool {
	switch {
	case request.Run != "" && !strings.EqualFold(j.spec.Run, request.Run),
		request.Node != "" && j.tasks[request.Node] == nil,
		request.Function != "" && !glob.Match(request.Function, j.spec.Function),
		request.Operator != "" && j.spec.Operator != request.Operator,
		j.spec.CreatedMs < request.SinceMs,
		request.Running && j.done():
		return false
	}
	return !request.Failed || slices.ContainsFunc(j.ended, func(t *task) bool {
		return t.status != proto.NodeStatus_NODE_STATUS_OK && (request.Node == "" || t.node == request.Node)
	})
}

package undo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"orch/internal/salt/function"
)

// Function is the name of the execution function that undoes jobs.
const Function = "state.undo"

type undoArgs struct {
	Jobs    []string `arg:"*jobs" doc:"The IDs of jobs, oldest first."`
	Test    bool     `arg:"test" doc:"Change nothing, and show what would be put back."`
	Partial bool     `arg:"partial" doc:"What has no way back, such as a command without undo, is a warning and no failure."`
}

// Functions returns state.undo.
func Functions() []function.Func {
	const doc = "Put back what jobs changed on this node, the latest change first. orchctl jobs undo calls it."
	return []function.Func{function.HeedsTest(Function, doc, func(ctx context.Context, env *function.Env, args undoArgs) (any, error) {
		node, keeps := env.Node.(Node)
		if !keeps {
			return nil, errors.New("only a running minion keeps undo records; leave out --local")
		}
		own := *env
		own.Test = env.Test || args.Test
		return node.UndoStore().undo(ctx, &own, args)
	})}
}

// history is a job that is being undone.
type history struct {
	job    string
	folder string
	record *record
	steps  []*step
	// mark and function are from the ledger.
	mark     byte
	function string
}

// undoing is one call of state.undo.
type undoing struct {
	store *Store
	env   *function.Env
	report
	draftName string
	// unattended is set for a rollback and for a job that was not confirmed. Nobody has been at the node since those jobs.
	unattended bool
	// Under test these stand in for what would have been put back so far.
	pretended      map[string]path
	pretendedFacts map[subjectName]Facts
	// last is what waits until all else is back, latest change first.
	last []task
	// first holds the facts of each subject before any of the jobs.
	first map[subjectName]map[string]text
}

type subjectName struct{ kind, name string }

// task is a part of a step that is to be put back.
type task struct {
	history *history
	step    *step
	part    int
	kind    *Kind
	line    *line
	// stopped is set if its subject was stopped before the undo came to what it watched.
	stopped bool
}

func (s *Store) undo(ctx context.Context, env *function.Env, args undoArgs) (any, error) {
	u := &undoing{
		store: s, env: env, report: report{test: env.Test, partial: args.Partial}, draftName: s.draftName(env.ID),
		unattended: args.Partial || slices.Contains(args.Jobs, env.Job),
		pretended:  map[string]path{}, pretendedFacts: map[subjectName]Facts{}, first: map[subjectName]map[string]text{},
	}
	var histories []*history
	for _, job := range args.Jobs {
		h, err := s.history(job)
		switch {
		case err != nil:
			u.ofJob(job, "undo").fail(err.Error())
		case h == nil:
			u.ofJob(job, Gone).fail(fmt.Sprintf("this node no longer keeps job %s, or the job only read; nothing was undone", job))
		default:
			if h.record != nil {
				defer h.record.close()
			}
			histories = append(histories, h)
			u.study(h)
		}
	}
	if len(histories) < len(args.Jobs) {
		return u.result()
	}
	for _, h := range slices.Backward(histories) {
		u.reverse(ctx, h)
	}
	u.finish(ctx)
	return u.result()
}

// history returns nil for a job that is not kept.
func (s *Store) history(job string) (*history, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &history{job: job}
	h.mark, h.function, _ = s.ledger.find(job)
	k, err := s.find(job)
	if k != nil {
		h.folder = s.folder(k)
		h.record, h.steps, err = openRecord(h.folder + recordSuffix)
	} else if h.mark == 0 || h.mark == markRecorded {
		return nil, err
	}
	return h, err
}

func (u *undoing) study(h *history) {
	for _, s := range h.steps {
		u.env.Secrets.Add(s.Secrets...)
		for _, p := range s.Parts {
			if _, known := u.first[subjectName{p.Kind, p.Name}]; !known {
				u.first[subjectName{p.Kind, p.Name}] = p.Before
			}
		}
	}
}

// note records progress, so that an undo which is repeated goes on where this one stopped.
// A disk that is full must not keep a node from being put right, so that is only a warning.
func (u *undoing) note(h *history, l *line, e entry) {
	_, _ = e.applyTo(h.steps) // It is about one of these steps.
	if u.env.Test {
		return
	}
	_, err := h.record.append(e)
	if err == nil {
		err = h.record.sync()
	}
	if err != nil {
		l.warn("the progress of this undo could not be recorded: " + err.Error())
	}
}

func (u *undoing) reverse(ctx context.Context, h *history) {
	lines := len(u.lines)
	switch h.mark {
	case markFunction:
		u.ofJob(h.job, "undo").lose(h.function + " keeps no way back")
	case markIncomplete:
		u.ofJob(h.job, "undo").fail("some changes of this job cannot be undone, because the minion could not write its record; the job's result names them")
	}
	for _, s := range slices.Backward(h.steps) {
		if u.store.left(s) {
			u.reverseStep(ctx, h, s)
		}
	}
	if len(u.lines) == lines {
		u.ofJob(h.job, "undo").idle = "The job changed nothing here"
	}
}

func (u *undoing) reverseStep(ctx context.Context, h *history, s *step) {
	l := u.ofState(s.State)
	switch {
	case ctx.Err() != nil:
		l.fail("Not undone: " + context.Cause(ctx).Error())
		return
	case s.ended == nil:
		l.fail("it is not known how this state ended, so it is left as it is")
		return
	case s.ended.Unknown != "":
		l.fail("it is not known how this state ended, so it is left as it is: " + s.ended.Unknown)
		return
	}
	for i, p := range slices.Backward(s.Parts) {
		kind, err := u.store.kindOf(p)
		if err != nil {
			l.fail(err.Error())
		} else if !s.undone[i+1] {
			u.reversePart(ctx, task{history: h, step: s, part: i + 1, kind: kind, line: l}, false)
		}
	}
	if len(s.ended.Paths) > 0 && !s.undone[0] {
		u.reversePaths(ctx, h, s, l)
	}
	for _, lost := range s.Lost {
		l.lose(lost)
	}
}

func (u *undoing) reversePaths(ctx context.Context, h *history, s *step, l *line) {
	due, left, err := u.reversals(s, h.folder)
	if err == nil && len(due) > 0 {
		u.announce(h, s, l)
		if !u.env.Test {
			err = putPaths(ctx, u.env, due)
		}
	}
	for _, r := range due {
		if !r.before.Cached {
			l.did(r.String())
		}
		if u.env.Test {
			u.pretend(r)
		}
	}
	if l.fail(left...); err != nil {
		l.fail(err.Error())
	} else if len(left) == 0 {
		u.note(h, l, entry{Undone: &place{s.Number, 0}})
	}
}

// announce comes before a step is put back, so that those which watched it react even if a crash comes between.
func (u *undoing) announce(h *history, s *step, l *line) {
	if slices.ContainsFunc(h.steps, func(other *step) bool { return slices.Contains(other.Watched, s.State) }) {
		u.note(h, l, entry{Restoring: &place{Step: s.Number}})
	}
}

func (t task) subject() subjectName {
	p := t.step.Parts[t.part-1]
	return subjectName{p.Kind, p.Name}
}

// restoration returns what of a part is still as the job left it, and names the rest.
func (u *undoing) restoration(ctx context.Context, t task) (r Restoration, left []string, err error) {
	p := t.step.Parts[t.part-1]
	r = Restoration{Name: p.Name, Data: string(p.Data), Facts: Facts{}, Watching: len(t.step.Watched) > 0, Folder: t.history.folder}
	after := t.step.ended.After[t.part-1]
	if len(after) == 0 {
		return r, nil, nil
	}
	now, err := t.kind.Look(ctx, u.env, p.Name)
	for _, key := range slices.Sorted(maps.Keys(after)) {
		fact, isPretended := u.pretendedFacts[t.subject()][key]
		if !isPretended {
			fact = now[key]
		}
		switch text(fact) {
		case p.Before[key]:
		case after[key]:
			r.Facts[key] = string(p.Before[key])
		default:
			left = append(left, changedSince(key))
		}
	}
	return r, left, err
}

// reversePart puts back a subject that is no path, or leaves it for the end.
func (u *undoing) reversePart(ctx context.Context, t task, atEnd bool) {
	done := &place{t.step.Number, t.part}
	if t.kind.Reacts != "" {
		done.Part = reacted
	}
	r, left, err := u.restoration(ctx, t)
	isAction := t.kind.Look == nil
	switch {
	case err != nil:
		t.line.fail(err.Error())
		return
	case !atEnd && (t.kind.Reacts != "" || t.kind.Last != nil && t.kind.Last(r)):
		t.stopped = !u.unattended && t.kind.Stopped != nil && t.kind.Stopped(ctx, r.Name)
		u.last = append(u.last, t)
		return
	case t.kind.Reacts != "" && !t.step.due, t.kind.Reacts == "" && isAction && t.step.ended.Unchanged:
		return
	case t.stopped && !u.superseded(t) && !u.starts(r.Name):
		t.line.fail(r.Name + " has been stopped since, and is left as it is")
		return
	}
	t.line.fail(left...)
	if what := t.kind.Describe(r); (isAction || len(r.Facts) > 0) && what != "" && (!atEnd || !u.superseded(t)) {
		u.announce(t.history, t.step, t.line)
		if err := u.put(ctx, t, r); err != nil {
			t.line.fail(fmt.Sprintf("cannot %s: %v", what, err))
			return
		}
		t.line.did(what)
	}
	if len(left) == 0 {
		u.note(t.history, t.line, entry{Undone: done})
	}
}

func (u *undoing) put(ctx context.Context, t task, r Restoration) error {
	if !u.env.Test {
		return t.kind.Put(ctx, u.env, r)
	}
	if u.pretendedFacts[t.subject()] == nil {
		u.pretendedFacts[t.subject()] = Facts{}
	}
	maps.Copy(u.pretendedFacts[t.subject()], r.Facts)
	return nil
}

// superseded reports whether an earlier step has the last word: a service that a job started is not restarted.
func (u *undoing) superseded(t task) bool {
	subject := t.subject()
	if t.kind.Reacts != "" {
		subject.kind = t.kind.Reacts
	} else if t.kind.Look == nil {
		return false
	}
	facts, known := u.first[subject]
	return known && len(facts) == 0
}

// starts reports whether one of the jobs stopped a subject, so that the undo is to start it anyway.
func (u *undoing) starts(name string) bool {
	return slices.ContainsFunc(u.last, func(t task) bool { return t.kind.Look != nil && t.subject().name == name })
}

// finish does what had to wait, in the order in which the jobs did it. Each reaction is made once.
func (u *undoing) finish(ctx context.Context) {
	type reaction struct {
		subjectName
		data text
	}
	made := map[reaction]bool{}
	for _, t := range slices.Backward(u.last) {
		same := reaction{t.subject(), t.step.Parts[t.part-1].Data}
		wasDue := t.kind.Reacts != "" && t.step.due
		if wasDue && made[same] {
			u.note(t.history, t.line, entry{Undone: &place{t.step.Number, reacted}})
			continue
		}
		u.reversePart(ctx, t, true)
		made[same] = made[same] || wasDue && !t.step.due
	}
}

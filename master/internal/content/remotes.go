package content

import (
	"cmp"
	"context"
	"sync"
	"time"

	"orch/internal/daemon/idle"
	"orch/master/internal/git"
)

// briefWait is how long a remote may hold up one of the master's own looks at the trees.
const briefWait = time.Second

// Follow keeps the mirrors fresh, for the reactor, the schedule and --stale, until stop is called.
func (t *Trees) Follow(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	for mirror := range t.places().mirrors.All {
		following.Go(func() { t.follow(ctx, mirror) })
	}
	return func() {
		cancel()
		following.Wait()
		t.places().mirrors.Close()
	}
}

func (t *Trees) follow(ctx context.Context, mirror *git.Mirror) {
	for failed := false; ctx.Err() == nil; idle.Pause(ctx, cmp.Or(t.GitInterval, DefaultGitInterval)) {
		err := mirror.Refresh(ctx, time.Now())
		if err != nil && !failed && ctx.Err() == nil {
			t.Log.Warn().Err(err).Str("remote", mirror.URL()).Msg("a git remote cannot be fetched, and the jobs that need it are refused")
		} else if err == nil && failed {
			t.Log.Info().Str("remote", mirror.URL()).Msg("a git remote answers again")
		}
		failed = err != nil
	}
}

// askRemotes asks all of them at once. Each function that it returns waits for one, and says why its mirror may be out of date.
func (t *Trees) askRemotes(ctx context.Context, wish Wish) map[*git.Mirror]func() error {
	answers, since := map[*git.Mirror]func() error{}, time.Now()
	for mirror := range t.places().mirrors.All {
		patience := t.gitTimeout()
		if wish.isLenient() && mirror.Failing() {
			patience = 0
		} else if wish.Casual {
			patience = min(patience, briefWait)
		}
		answers[mirror] = sync.OnceValue(func() error {
			waiting, cancel := context.WithDeadline(ctx, since.Add(patience))
			defer cancel()
			return mirror.Refresh(waiting, since)
		})
		go answers[mirror]() //nolint:errcheck // Whoever needs the remote asks again, and gets the same answer.
	}
	return answers
}

// awaitFirstFetch spares a new master's log the errors of trees that are only a moment away.
func (t *Trees) awaitFirstFetch(ctx context.Context) {
	waiting, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	for mirror := range t.places().mirrors.All {
		if mirror.Refs() == nil {
			_ = mirror.Refresh(waiting, time.Time{}) // follow logs it
		}
	}
}

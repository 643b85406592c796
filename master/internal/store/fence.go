package store

// Fence is taken when a call arrives, and passed before it is answered. Passing fails unless this master
// has written the log in between, so one that was replaced gives nothing to a key that has since been revoked.
// A call that has waited for a commit of its own passes at no cost, as does any on a single master.
func (s *Store) Fence() (pass func() error) {
	if !s.log.shared {
		return func() error { return nil }
	}
	before := s.begun.Load()
	return func() error {
		if s.written.Load() > before {
			return nil
		}
		return s.Update(func(*Tx) error { return nil })
	}
}

// Term returns the sequence with which Claim fenced out the last master. Each later master has a higher one.
func (s *Store) Term() uint64 { return s.log.last }

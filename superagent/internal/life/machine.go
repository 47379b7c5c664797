package life

// Unable takes the place of [Returned] when the Executor has failed and can work
// for no ticket, as on a full disk. That is not held against this one, which waits.
type Unable struct{ Failure Failure }

func (e Unable) apply(s *step) error {
	if s.Worker.Phase != running {
		return Returned{Failure: &e.Failure}.apply(s)
	}
	s.note("Waiting until workers can run again: %s", e.Failure.Error)
	s.inform(interruptedNotice)
	s.enqueue(0)
	return nil
}

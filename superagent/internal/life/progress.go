package life

import (
	"slices"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
)

// askers returns the Threads whose follow-up the worker has read in this turn, and
// that have heard nothing from it since.
func (r *record) askers() []*thread {
	var list []*thread
	for _, key := range r.Inbox.Askers {
		if r.owns(key) {
			list = append(list, r.thread(key))
		}
	}
	return list
}

// answerNow replies to follow-ups while the work goes on. The announcement that
// waits for checks is then not theirs to replace.
func (s *step) answerNow(to []*thread, text string) {
	for _, t := range to {
		s.tell(t, deliver.Message{Kind: deliver.Reply, Text: text})
		s.Branch.Result.Askers = without(s.Branch.Result.Askers, t.key())
	}
}

func without(keys []source.ThreadKey, key source.ThreadKey) []source.ThreadKey {
	return slices.DeleteFunc(keys, func(k source.ThreadKey) bool { return k == key })
}

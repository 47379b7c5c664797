package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/auth"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

const (
	sendTimeout = 5 * time.Minute
	// sendGrace lets a send in flight finish after a stop or a shutdown, so that
	// its outcome is known.
	sendGrace = 3 * time.Second
	// maxUnclear is how many attempts a Message of unknown fate gets before it
	// goes to the operator: about half an hour's worth.
	maxUnclear = 14
)

var errUnverifiable = source.Permanent(errors.New("it may or may not have been sent, and this channel can't check"), "Look at the thread, then resend or dismiss the message.")

// send makes one attempt at a Message. The attempt is stored first, so that
// after a crash the Message is looked for before it is sent again.
func (e *Engine) send(ctx context.Context, key string) error {
	var m deliver.Message
	var attempt bool
	err := e.update(ctx, func(x *tx) error {
		m, _ = only(read(x, e.cfg.Store.Messages, store.MessageQuery{Key: key}))
		attempt = m.State == deliver.Pending
		if !attempt || !m.Kind.Notifies() {
			return nil
		}
		stored := m
		if until := x.quietUntil(m.Thread.Key(), false); limited(m) && !m.Unclear && !until.IsZero() {
			attempt = false
			stored.Due = until
			stored.Rule = deliver.RuleHourly
			stored.Reason = "The thread has had its messages for this hour."
			x.sayFlooded(m.Thread, m.ReplyTo)
		} else {
			stored.Unclear = true
		}
		x.change.Messages = append(x.change.Messages, stored)
		return nil
	})
	if err != nil || !attempt {
		return err
	}

	patient, cancel := e.graceful(ctx)
	defer cancel()
	failure := e.guard(func() error { return e.transmit(patient, &m) })
	return e.update(ctx, func(x *tx) error {
		x.sent(m, failure)
		return nil
	})
}

// graceful returns the context for a call whose outcome has to be known. It
// ends sendGrace after ctx does.
func (e *Engine) graceful(ctx context.Context) (context.Context, context.CancelFunc) {
	patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	e.group.Go(func() {
		select {
		case <-ctx.Done():
			sleep(patient, sendGrace)
			cancel()
		case <-patient.Done():
		}
	})
	return patient, cancel
}

// transmit hands m to its Channel, and keeps m.Unclear true to the facts.
func (e *Engine) transmit(ctx context.Context, m *deliver.Message) (err error) {
	channel := e.channelFor(*m)
	reactor, reacts := channel.(deliver.Reactor)
	switch {
	case !m.Kind.Notifies() && reacts:
		return reactor.React(ctx, *m)
	case !m.Kind.Notifies(), channel == nil:
		return source.Permanent(errors.New("there is no channel for "+m.Thread.Source), "Configure it again, then resend the message.")
	case m.Unclear:
		finder, ok := channel.(deliver.Finder)
		if !ok {
			return errUnverifiable
		}
		var found bool
		m.Receipt, found, err = finder.Find(ctx, *m)
		if err != nil || found {
			return err
		}
	}
	outgoing := *m
	outgoing.Unclear = false
	m.Unclear = true
	m.Receipt, err = channel.Send(ctx, outgoing)
	if _, clear := source.FaultOf(err); clear {
		m.Unclear = false
	}
	return err
}

// sent records how an attempt went.
func (x *tx) sent(m deliver.Message, failure error) {
	e := x.e
	stored, _ := only(read(x, e.cfg.Store.Messages, store.MessageQuery{Key: m.Key}))
	m.Attempts++
	m.Due = time.Time{}
	if failure != nil {
		m.Reason = e.failure(failure).Explanation
	}
	switch {
	case failure == nil:
		m.State = deliver.Sent
		m.SentAt = x.now
		m.Unclear = false
		m.Reason = ""
		if m.Kind.Notifies() {
			x.tally(store.Notifications, 1)
		}
	case stored.State != deliver.Pending:
		m.State = stored.State
		m.Reason = stored.Reason
	case !m.Kind.Notifies() && (source.IsPermanent(failure) || m.Attempts > maxUnclear/2):
		m.State = deliver.Cancelled // a lost reaction is not worth anyone's attention
	case final(failure), m.Unclear && m.Attempts >= maxUnclear && !auth.IsRefused(failure):
		m.State = deliver.Stuck
		e.cfg.Logger.Error("a message was not delivered", "thread", m.Thread.Key(), "reason", m.Reason)
		x.inform(x.ticket(m.Ticket), life.Remarked{Text: fmt.Sprintf("A message to %s was not delivered: %s", m.Thread.Key(), m.Reason)})
	default:
		m.Due = x.now.Add(e.backoff(m.Attempts-1, failure))
	}
	if subject := channelSubject(m.Thread.Source); m.State != deliver.Pending {
		e.setProblem(subject, nil)
	} else if m.Attempts > life.MaxRetries || auth.IsRefused(failure) {
		e.setProblem(subject, failure)
	}
	x.change.Messages = append(x.change.Messages, m)
}

// hurryMessages ends the pauses that follow failed sends, since a new process
// may have a new credential.
func (x *tx) hurryMessages() {
	for _, m := range read(x, x.e.cfg.Store.Messages, store.MessageQuery{State: deliver.Pending}) {
		if m.Attempts > 0 && m.Due.After(x.now) {
			m.Due = x.now
			x.change.Messages = append(x.change.Messages, m)
		}
	}
}

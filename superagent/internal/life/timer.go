package life

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/superagent/superagent/ticket"
)

// Limits on a worker's timers.
const (
	shortestTimer = 5 * time.Minute
	longestTimer  = 7 * 24 * time.Hour
	maxTimers     = 5 // in a row
)

var (
	durationPart = regexp.MustCompile(`(\d{1,7}(?:\.\d+)?) *(w|d|h|m|s)(?:eeks?|ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)?[ ,]*`)
	units        = map[string]time.Duration{"w": 7 * 24 * time.Hour, "d": 24 * time.Hour, "h": time.Hour, "m": time.Minute, "s": time.Second}
)

// parseAfter reads a time such as "2h", "1d12h" or "90 minutes". It returns seconds.
func parseAfter(text string) (seconds float64, ok bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	for _, part := range durationPart.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.ParseFloat(part[1], 64) // the pattern has checked it
		seconds += n * units[part[2]].Seconds()
	}
	return seconds, text == "0" || durationPart.ReplaceAllString(text, "") == ""
}

// timerFor returns how long a Report asks to sleep, or zero if it doesn't.
func (r *record) timerFor(e Reported) (time.Duration, error) {
	seconds, ok := parseAfter(e.After)
	switch {
	case ok && seconds == 0:
		return 0, nil
	case e.Status != ticket.Waiting:
		return 0, ticket.Refuse("Only the status waiting takes after. Report again.")
	case !ok || seconds < shortestTimer.Seconds() || seconds > longestTimer.Seconds():
		return 0, ticket.Refuse("after is a time from 5m to 7d, such as 2h. Report again.")
	case r.Tries.Timers >= maxTimers:
		return 0, ticket.Refuse("You have had %d timers in a row. Report how things stand, so that a person can decide.", maxTimers)
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// keepTimer follows a Report that ends the turn. Only a worker that goes on
// waiting keeps the timer that it had.
func (s *step) keepTimer(status ticket.Status, pause time.Duration) {
	switch {
	case status != ticket.Waiting:
		s.Timer = time.Time{}
		s.Tries.Timers = 0
	case pause > 0:
		s.Timer = s.Now.Add(pause)
		s.Tries.Timers++
		s.note("The worker set a timer for %s.", clock(s.Timer))
	}
}

// recallTimer tells a worker that something else has woken it.
func (s *step) recallTimer() {
	if !s.Timer.IsZero() {
		s.inform(fmt.Sprintf("It is %s, and your timer is still set for %s. Ending your turn with any status but waiting cancels it.", clock(s.Now), clock(s.Timer)))
	}
}

func (s *step) ringTimer() {
	if s.reachedTime(s.Timer) {
		s.Timer = time.Time{}
		s.note("The worker's timer is up.")
		s.prompt(theHost, fmt.Sprintf("Your timer is up. It is %s.", clock(s.Now)))
	}
}

func clock(t time.Time) string { return t.UTC().Format("Mon 2006-01-02 15:04 UTC") }

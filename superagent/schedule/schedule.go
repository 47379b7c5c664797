// Package schedule describes work that recurs. Give a [Schedule] to
// superagent.Config, and see its runs with [Read].
package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zones of its own
	"unicode/utf8"

	cron "github.com/netresearch/go-cron"

	"github.com/superagent/superagent/source"
)

// Source is the name under which a Schedule's Triggers are stored.
const Source = "schedule"

// Schedule is a request that is made at set times. Configuring it is the
// authority for the work, which counts as proactive.
type Schedule struct {
	// Name identifies the Schedule across restarts.
	Name string `json:"name"`
	// Cron is five fields as in crontab(5), or a word such as "@weekly".
	Cron string `json:"cron"`
	// Zone is the time zone of Cron, such as "Europe/Berlin". The default is UTC.
	Zone string `json:"zone,omitempty"`
	// Repository is empty for work that needs none.
	Repository string `json:"repository,omitempty"`
	Request    string `json:"request"`
	// ReportTo is the Thread that gets each run's message. Without one, only a
	// pull request reaches people.
	ReportTo source.ThreadKey `json:"report_to,omitempty"`
}

// Mistake is what is wrong with one field of a Schedule.
type Mistake struct {
	// Field is its name in JSON.
	Field, Problem, Fix string
}

func (m Mistake) Error() string { return m.Field + ": " + m.Problem + ". " + m.Fix }

// validName leaves the length to Check: a counted repeat of these classes takes megabytes.
var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN _.-]*$`)

// Check returns each Mistake that the Schedule has on its own.
func (s Schedule) Check() (mistakes []Mistake) {
	need := func(ok bool, field, problem, fix string) {
		if !ok {
			mistakes = append(mistakes, Mistake{field, problem, fix})
		}
	}
	need(validName.MatchString(s.Name) && utf8.RuneCountInString(s.Name) <= 64,
		"name", "a schedule needs a name of at most 64 letters, digits and dashes", "Give it one such as deps.")
	need(strings.TrimSpace(s.Request) != "" && len(s.Request) <= source.MaxText,
		"request", fmt.Sprintf("a schedule needs a request of at most %d bytes", source.MaxText), "Write what you would ask a colleague to do.")
	_, err := s.location()
	need(err == nil, "zone", fmt.Sprintf("%q is not a time zone", source.Clip(s.Zone, 80)), "Write its name in the tz database, such as Europe/Berlin or UTC.")
	_, err = s.times()
	need(err == nil, "cron", fmt.Sprintf("%q can't be used: %s", source.Clip(s.Cron, 80), source.Clip(fmt.Sprint(err), 200)),
		`Write the minute, hour, day, month and weekday in quotes, such as "0 9 * * mon".`)
	name, id := s.ReportTo.Split()
	need(s.ReportTo == "" || name != "" && id != "" && !strings.HasPrefix(id, "//"),
		"report_to", "this is not a thread's key", "Write the source, a colon and the thread's id, as the panel shows it.")
	need(s.Repository != "" || s.ReportTo != "", "repository", "the schedule has nowhere to put its result", "Give it a repository, or report_to.")
	return mistakes
}

// zoneWord matches each word of a zone's name.
var zoneWord = regexp.MustCompile(`[a-z]+`)

func (s Schedule) location() (*time.Location, error) {
	capitalized := zoneWord.ReplaceAllStringFunc(strings.ToLower(s.Zone), func(word string) string { return strings.ToUpper(word[:1]) + word[1:] })
	for _, spelling := range []string{s.Zone, capitalized} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return time.LoadLocation(strings.ToUpper(s.Zone))
}

// times parses Cron, as times on a clock that is never moved.
func (s Schedule) times() (cron.Schedule, error) {
	line := strings.ToLower(strings.Join(strings.Fields(s.Cron), " "))
	switch {
	case strings.Contains(line, "="):
		return nil, errors.New("the time zone belongs in zone")
	case strings.HasPrefix(line, "@every"):
		return nil, errors.New("an interval names no time of day")
	}
	parser, err := cron.TryNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom | cron.StepWildcard)
	if err != nil {
		return nil, err
	}
	times, err := parser.WithMaxSearchYears(longestWait).Parse("TZ=UTC " + cmp.Or(line, "none"))
	if err == nil && times.Next(time.Now()).IsZero() {
		return nil, errors.New("that time never comes")
	}
	return times, err
}

// longestWait is more years than lie between two 29ths of February.
const longestWait = 9

// Next returns the first slot after a moment, or zero if the Schedule has a
// Mistake. When clocks are moved, a time that comes twice counts the first time,
// and one that is skipped counts at the end of the gap.
func (s Schedule) Next(after time.Time) time.Time {
	zone, zoneErr := s.location()
	times, err := s.times()
	if err != nil || zoneErr != nil {
		return time.Time{}
	}
	for reading := times.Next(onClock(after.In(zone))); !reading.IsZero(); reading = times.Next(reading) {
		if slot := firstReaching(reading, zone); slot.After(after) {
			return slot.UTC()
		}
	}
	return time.Time{}
}

// onClock returns what the clocks of t's zone read, as a time in UTC.
func onClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstReaching returns when a zone's clocks first show a reading, or jump past it.
func firstReaching(reading time.Time, zone *time.Location) time.Time {
	t := reading.Add(-24 * time.Hour).In(zone) // no zone is that far ahead
	for onClock(t).Before(reading) {
		_, moved := t.ZoneBounds()
		t = t.Add(reading.Sub(onClock(t)))
		if !moved.IsZero() && moved.Before(t) {
			t = moved
		}
	}
	return t
}

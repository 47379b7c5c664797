package superagent

import (
	"errors"
	"fmt"
	"slices"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/schedule"
)

func (c Config) validateSchedules() error {
	var errs []error
	hasSource := func(name string) bool {
		return slices.ContainsFunc(c.Sources, func(s source.Source) bool { return s.Name() == name })
	}
	seen := map[string]bool{}
	for _, s := range c.Schedules {
		for _, mistake := range s.Check() {
			errs = append(errs, fmt.Errorf("schedule %q: %w", s.Name, mistake))
		}
		listener, _ := s.ReportTo.Split()
		switch {
		case seen[s.Name]:
			errs = append(errs, fmt.Errorf("two schedules are named %q", s.Name))
		case s.Repository != "" && !slices.ContainsFunc(c.Repositories, func(r Repository) bool { return r.Name == s.Repository }):
			errs = append(errs, fmt.Errorf("schedule %q: Config.Repositories lacks %q", s.Name, s.Repository))
		case listener != "" && c.Channels[listener] == nil:
			errs = append(errs, fmt.Errorf("schedule %q reports to %q, which has no channel", s.Name, listener))
		}
		seen[s.Name] = true
	}
	if len(c.Schedules) > 0 && hasSource(schedule.Source) {
		errs = append(errs, fmt.Errorf("Config.Schedules need the source name %q for themselves", schedule.Source))
	}
	return errors.Join(errs...)
}

package config

import (
	"context"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/schedule"
)

// Schedules is the schedules section.
type Schedules []Schedule

// Schedule is one entry of [Schedules]. See schedule.Schedule.
type Schedule struct {
	Name       string `yaml:"name"`
	Cron       string `yaml:"cron"`
	Zone       string `yaml:"zone"`
	Repository string `yaml:"repository"`
	Request    string `yaml:"request"`
	// ReportTo may leave out the Source of a watched repository's thread.
	ReportTo source.ThreadKey `yaml:"report_to"`
}

func (list *Schedules) check(c *checker) {
	var names []string
	for i := range *list {
		s := &(*list)[i]
		key := index("schedules", i)
		c.pairings[key+".repository"] = &s.Repository
		s.ReportTo = c.file.threadKey(string(s.ReportTo))
		for _, m := range schedule.Schedule(*s).Check() {
			c.fail(key+"."+m.Field, m.Problem, m.Fix)
		}
		if containsFold(names, s.Name) {
			c.fail(key+".name", "another schedule is named "+shown(s.Name), "Rename one.")
		}
		names = append(names, s.Name)
	}
}

// threadKey puts its Source before a thread such as "acme/kiln#12".
func (f *File) threadKey(thread string) source.ThreadKey {
	repository, number, _ := strings.Cut(thread, "#")
	for _, service := range f.Integrations() {
		for _, name := range service.Repositories {
			if number != "" && strings.EqualFold(name, repository) {
				return source.Key(service.Name, name+"#"+number)
			}
		}
	}
	return source.ThreadKey(thread)
}

func (list *Schedules) build(_ context.Context, b *builder) error {
	for _, s := range *list {
		b.Config.Schedules = append(b.Config.Schedules, schedule.Schedule(s))
	}
	return nil
}

// checkReportTo reports a Schedule whose Thread belongs to none of the Sources.
func (f *File) checkReportTo(c *checker, sources []string) {
	for i, s := range f.Schedules {
		if name, _ := s.ReportTo.Split(); name != "" && !slices.Contains(sources, name) {
			c.fail(index("schedules", i)+".report_to", "no source is named "+shown(name), suggest(name, sources))
		}
	}
}

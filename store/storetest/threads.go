package storetest

import (
	"fmt"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

func (s suite) threadQuery() {
	type q = store.ThreadQuery
	const one, two = "acme/kiln#12", "acme/kiln#120"
	a, b, c := trigger("a", one, "The timer drifts, or not."), trigger("b", two, "请修复登录页面的bug"), trigger("c", "chat", "secret timer")
	a.Thread.Title, a.Thread.URL, a.URL = "ÉCLAIR is slow", "https://hub.test/12", "https://hub.test/12#c1"
	b.Findings = []source.Finding{{ID: "f", Text: "off by one"}}
	b.Due = at(0)
	c.Handling = store.Handling{Fate: store.Refused}
	s.commit(store.Change{Triggers: []store.Trigger{a, b, c}})
	find := s.db.Threads
	selects(s, find, q{Key: key(one)}, one)
	selects(s, find, q{Key: key(two), Search: "timer"}, "")
	for search, want := range map[string]string{
		"ACME/kiln#12": one, "chat": "chat", "https://hub.test/12": one, "https://HUB.test/12#c1": one, "12": one, "#120": two,
		"éclair": one, "TIMER": one, "timer drifts": one, "time": "", "secret": "", "登录": two, "录登": "", "bug": two, "off by one": two,
		"OR": one, "NOT timer": one, "tim*": "", "timer OR bug": "", `"timer`: one, "%": "", "(": "", "words:timer": "",
	} {
		selects(s, find, q{Search: search}, want)
	}

	d := trigger("d", one, "")
	d.Thread, d.Received = a.Thread, at(1)
	d.Thread.Title = "Renamed"
	b.Handling = store.Handling{Fate: store.Accepted}
	s.commit(store.Change{Triggers: []store.Trigger{d, b}})
	selects(s, find, q{}, one+" chat "+two)
	selects(s, find, q{Search: "renamed"}, one)
	selects(s, find, q{Search: "éclair"}, "")
	selects(s, find, q{Search: "登录"}, two)
	all := s.dump()
	equal(s, "refreshed Thread", store.Thread{Thread: d.Thread, Seq: all.Triggers[3].Seq, Active: at(1)}, all.Threads[2])
	equal(s, "the Thread as its first Trigger saw it", a.Thread, all.Triggers[0].Thread)
}

// commonWords pages through a search with many hits, where a Store is most
// tempted to cut corners. Hits are in the order of their Threads' activity.
func (s suite) commonWords() {
	var c store.Change
	for i := range 5200 {
		text := "recent"
		if i < 1100 {
			text = "early recent"
		}
		c.Triggers = append(c.Triggers, trigger(fmt.Sprint(i), fmt.Sprint(i), text))
	}
	c.Triggers = append(c.Triggers, trigger("x", "3", "neither"), trigger("y", "quiet", "neither"))
	s.commit(c)
	for _, test := range []struct {
		search, want string
		oldest       bool
	}{
		{"recent", "3 5199 5198", false}, {"recent", "0 1 2", true}, {"early", "3 1099 1098", false}, {"recent early", "3 1099 1098", false},
	} {
		selects(s, s.db.Threads, store.ThreadQuery{Search: test.search, Page: store.Page{Limit: 3, Oldest: test.oldest}}, test.want)
	}
}

package privacy_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver/privacy"
)

func TestCase112_AnOrdinaryWordIsNoName(t *testing.T) {
	var r privacy.Record
	r.AddNames("Mark", "Will", "Bill Price", "Ilse", "Jonas Veit", "general", "1000", "Al", "高峰", "李", "王小明", "U024BE7LH", "(", "\xff\xfe\xfd")
	c := r.Checker()
	for text, want := range map[string]string{
		"Mark stale jobs": "", "Stale jobs: Mark them": "", "It will retry. Will it?": "", "Sort by Mark": "", "Round the bill price": "",
		"A general limit of 1000": "", "Al least": "", "Ilsenburg": "", "避开高峰时段": "", "行李": "", "Jonas": "",
		"Mark asked for this": "Mark", "As requested by Mark.": "Mark", "cc @Will": "Will", "For Bill Price": "Bill Price", "由高峰提出": "高峰",
		"ilse wants it": "ilse", "docs/jonas_veit.md": "jonas_veit", "JonasVeit": "JonasVeit", "给王小明的": "王小明", "<@U024BE7LH>": "U024BE7LH",
	} {
		if got := c.Find(text, nil); got != want {
			t.Errorf("%q: found %q, want %q", text, got, want)
		}
	}
}

func TestQuotations(t *testing.T) {
	const said = "Globex will cancel their contract unless the export works by Friday"
	var r privacy.Record
	r.AddText(said)
	r.AddText("and then we are all in a great deal of trouble")
	size := len(r.Words)
	r.AddText(said)
	stored, err := json.Marshal(r)
	if err != nil || len(r.Words) != size || strings.Contains(string(stored), "Globex") {
		t.Fatalf("stored %s: %v", stored, err)
	}
	var c privacy.Record
	if err := json.Unmarshal(stored, &c); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"// Why: WILL cancel their\n// contract, unless the export works. Soon.": "WILL cancel their\n// contract, unless the export works",
		"will cancel their contract unless the export":                           "",
		"export works by Friday and then we are":                                 "",
	} {
		if got := c.Checker().Find(text, nil); got != want {
			t.Errorf("%q: found %q, want %q", text, got, want)
		}
	}
	if got := c.Checker().Find(said, func(part string) bool { return part == said }); got != "" {
		t.Errorf("%q is public, and was found", got)
	}
}

func FuzzFind(f *testing.F) {
	f.Add("Ilse İ", "İİİ one two three four five six seven 大客户")
	f.Fuzz(func(t *testing.T, name, text string) {
		var r privacy.Record
		r.AddNames(name)
		r.AddText(text)
		part := r.Checker().Find(text, nil)
		if !strings.Contains(text, part) {
			t.Errorf("%q is no part of %q", part, text)
		}
	})
}

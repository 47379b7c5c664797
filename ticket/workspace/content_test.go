package workspace_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/superagent/superagent/ticket"
)

func TestCase69_AKeyIsRefusedUnlessTheBaseHoldsIt(t *testing.T) {
	key := func(pair string) string { return "AKIA" + strings.Repeat(pair, 8) }
	pem := func(pair string) string {
		return `'-----BEGIN PRIVATE` + ` KEY-----\n` + strings.Repeat("AB", 32) + `\n` + strings.Repeat(pair, 32) + `'`
	}
	w := newWorld(t)
	w.base = w.publish(`c fixture.txt ` + key("Q7") + ` Fixture; c old.pem ` + pem("Q7") + ` Key`)
	k := w.start()
	for _, tt := range []struct{ script, want string }{
		{`c b.txt ` + key("Z2") + ` Add; c b.txt gone`, "b.txt holds what looks like an AWS access key"},
		{`{ head -c 81910 /dev/zero; echo ` + key("Z2") + `; } > big; git add big; git commit -qm Big`, "big holds what looks like"},
		{`c b.txt b 'Use ` + key("Z2") + `'`, "message or author"},
		{`c ` + key("Z2") + ` x Add`, "The path [redacted] holds"},
		{`c new.pem ` + pem("Z2") + ` Add`, "new.pem holds what looks like a private key"},
	} {
		k.run(`git checkout -qf -B ` + branch + ` ` + w.base + `; ` + tt.script)
		err := k.ready()
		refused(t, err, tt.want)
		equal(t, strings.Contains(err.Error(), "Z2Z2"), false)
	}
	k.deliver(`git checkout -qf -B ` + branch + ` ` + w.base + `; echo more | tee -a fixture.txt >> old.pem; git add .; c copy.txt 'key: ` + key("Q7") + `' Copy`)
}

func TestCheckTextKnowsWhatTheBaseHolds(t *testing.T) {
	w := newWorld(t)
	base := w.publish(`c ilse/a.go 'if heat > limit {\n\treturn 太热\n}' Add`)
	w.sh(`c ilse/b.go new Add; git bundle create -q ../new HEAD`)
	var seen []string
	_, err := w.mirror.Import(t.Context(), kiln, ticket.Import{
		Ticket: "t1", Bundle: w.dir + "/new", Known: []string{base},
		CheckText: func(text string, held func(string) bool) error {
			seen = append(seen, text)
			if text == "ilse/b.go" {
				equal(t, held("ilse") && !held("b.go"), true)
				return errors.New("not this")
			}
			equal(t, held("heat >= limit {\n  return 太热") && !held("heat > limit {\nreturn cold") && !held("new"), true)
			return nil
		},
	})
	refused(t, err, "The path ilse/b.go is refused: not this")
	equal(t, strings.Join(seen, ""), "new\nilse/b.go")
}

package policy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

var (
	mira    = source.Actor{ID: "501", Login: "mira-k"}
	drifter = source.Actor{ID: "777", Login: "drifter77"}
	rule    = policy.Rule{Name: "flaky-tests", Instruction: "Fix flaky tests."}
)

func team(mode policy.Mode, row policy.Row) policy.Policy {
	return policy.Policy{Mode: mode, Rules: []policy.Rule{rule}, Sources: map[string]policy.Access{"github": {
		Allow: []string{"Mira-K"}, Bots: []string{"dependabot[bot]"}, ReviewBots: []string{"critic"},
		Admission: map[string]policy.Row{source.ScopeIssues: row},
	}}}
}

func from(who source.Actor, addressed bool) source.Trigger {
	return source.Trigger{ID: "1", Actor: who, Addressed: addressed, Scope: source.ScopeIssues, Thread: source.Thread{Source: "github", ID: "acme/kiln#1", Author: drifter.ID}, Text: "fix it"}
}

func TestGate(t *testing.T) {
	const ignore, inferred, explicit = policy.Ignore, policy.Inferred, policy.Explicit
	open := policy.Row{UnlistedAddressed: explicit, UnlistedUnaddressed: inferred}
	tests := []struct {
		name                   string
		who                    source.Actor
		row                    policy.Row
		addressed, unaddressed policy.Strength
	}{
		{"listed person", mira, policy.Row{}, explicit, inferred},
		{"listed person, quiet row", mira, policy.Row{ListedUnaddressed: ignore}, explicit, ignore},
		{"unlisted person", drifter, policy.Row{}, ignore, ignore},
		{"unlisted person, inferring row", drifter, policy.Row{UnlistedAddressed: inferred}, inferred, ignore},
		{"unlisted person, open row", drifter, open, explicit, inferred},
		{"CI", source.Actor{Kind: source.CI}, policy.Row{}, ignore, ignore},
		{"CI, open row", source.Actor{Kind: source.CI}, open, inferred, inferred},
		{"listed bot", source.Actor{ID: "9", Login: "dependabot[bot]", Kind: source.Bot}, open, inferred, inferred},
		{"other bot", source.Actor{ID: "8", Login: "Copilot", Kind: source.Bot}, open, ignore, ignore},
		{"bot with a listed person's login", source.Actor{ID: "8", Login: "mira-k", Kind: source.Bot}, open, ignore, ignore},
		{"review bot on an ordinary account", source.Actor{ID: "7", Login: "critic"}, open, ignore, ignore},
		{"deleted account", source.Actor{Kind: source.Ghost}, open, ignore, ignore},
		{"no id", source.Actor{Login: "mira-k"}, open, ignore, ignore},
		{"the agent's account", source.Actor{ID: "5", Login: "tern", Own: true}, open, ignore, ignore},
		{"the operator on their own token", source.Actor{ID: "501", Login: "mira-k", Own: true}, open, explicit, inferred},
		{"the agent on the operator's token", source.Actor{ID: "501", Login: "mira-k", Own: true, Kind: source.Agent}, open, ignore, ignore},
	}
	for _, tt := range tests {
		for _, mode := range []policy.Mode{"", policy.Off, policy.Observe, policy.Auto} {
			for addressed, want := range map[bool]policy.Strength{true: tt.addressed, false: tt.unaddressed} {
				if mode == policy.Off && want == inferred {
					want = ignore
				}
				if v := team(mode, tt.row).Gate(from(tt.who, addressed)); v.Strength != want || v.Reason == "" {
					t.Errorf("%s, mode %q, addressed %v: got %+v, want %s", tt.name, mode, addressed, v, want)
				}
			}
		}
	}
}

func TestInferredNeedsAnEnabledRule(t *testing.T) {
	p := team(policy.Auto, policy.Row{})
	p.Rules[0].Disabled = true
	if v := p.Gate(from(mira, false)); v.Admitted() {
		t.Errorf("admitted: %+v", v)
	}
}

func TestCase09_PinsFollowTheAccountNotTheLogin(t *testing.T) {
	p := team(policy.Observe, policy.Row{})
	access := p.Sources["github"]
	access.Pins = map[string]string{"mira-k": "501"}
	p.Sources["github"] = access
	if !p.Gate(from(source.Actor{ID: "501", Login: "mira-renamed"}, true)).Admitted() {
		t.Error("the renamed account may not ask")
	}
	if p.Gate(from(source.Actor{ID: "999", Login: "mira-k"}, true)).Admitted() {
		t.Error("the login's new holder may ask")
	}
	if p.Version() != team(policy.Observe, policy.Row{}).Version() {
		t.Error("a pin changed the version")
	}
}

func TestIdentitiesNeverMapAcrossSources(t *testing.T) {
	p := team(policy.Observe, policy.Row{})
	p.Sources["slack"] = policy.Access{Allow: []string{"U1"}}
	trigger := from(source.Actor{ID: "U2", Name: "U1", Login: ""}, true)
	for _, who := range []source.Actor{mira, trigger.Actor} {
		trigger.Actor, trigger.Thread.Source = who, "slack"
		if p.Gate(trigger).Admitted() {
			t.Errorf("%+v may ask", who)
		}
	}
}

func TestVersionIsAHashOfMeaning(t *testing.T) {
	base := team("", policy.Row{})
	same := team(policy.Observe, policy.Row{ListedUnaddressed: policy.Inferred})
	if base.Version() != same.Version() {
		t.Error("spelling out a default changed the version")
	}
	for name, change := range map[string]func(*policy.Policy){
		"mode":                               func(p *policy.Policy) { p.Mode = policy.Auto },
		"rule":                               func(p *policy.Policy) { p.Rules[0].Instruction += "!" },
		"list":                               func(p *policy.Policy) { p.Sources["github"].Allow[0] = "oskar9" },
		"letter case, which tells ids apart": func(p *policy.Policy) { p.Sources["github"].Allow[0] = "mira-k" },
		"table": func(p *policy.Policy) {
			p.Sources["github"].Admission["ci"] = policy.Row{UnlistedUnaddressed: policy.Inferred}
		},
	} {
		p := team("", policy.Row{})
		if change(&p); p.Version() == base.Version() {
			t.Errorf("changing the %s kept the version", name)
		}
	}
}

func TestRevalidate(t *testing.T) {
	auto := team(policy.Auto, policy.Row{})
	explicit, err := auto.Grant([]source.Trigger{from(mira, true)}, policy.Explicit, nil)
	if err != nil {
		t.Fatal(err)
	}
	inferred, err := auto.Grant([]source.Trigger{from(mira, false)}, policy.Inferred, auto.Rules)
	if err != nil {
		t.Fatal(err)
	}
	tests := []struct {
		name               string
		change             func(*policy.Policy)
		explicit, inferred bool
	}{
		{"nothing", func(*policy.Policy) {}, true, true},
		{"observe", func(p *policy.Policy) { p.Mode = policy.Observe }, true, false},
		{"another rule", func(p *policy.Policy) { p.Rules[0].Name = "typos" }, true, false},
		{"delisted", func(p *policy.Policy) { p.Sources["github"].Allow[0] = "oskar9" }, false, false},
		{"source gone", func(p *policy.Policy) { delete(p.Sources, "github") }, false, false},
	}
	for _, tt := range tests {
		p := team(policy.Auto, policy.Row{})
		tt.change(&p)
		if e, i := p.Revalidate(explicit), p.Revalidate(inferred); (e == nil) != tt.explicit || (i == nil) != tt.inferred {
			t.Errorf("%s: explicit %v, inferred %v", tt.name, e, i)
		}
	}
	if _, err := auto.Grant([]source.Trigger{from(mira, false)}, policy.Explicit, nil); err == nil {
		t.Error("an unaddressed message was granted explicit strength")
	}
}

func TestWakes(t *testing.T) {
	p := team(policy.Observe, policy.Row{})
	member, other := source.Actor{ID: "3", Login: "m", Member: true}, source.Actor{ID: "4", Login: "o"}
	bot := source.Actor{ID: "9", Login: "dependabot[bot]", Kind: source.Bot, Member: true}
	check := func(who source.Actor, want bool) {
		t.Helper()
		if got := p.Wakes(from(who, false)); got != want {
			t.Errorf("followups %q, %s: got %v", p.Followups, who, got)
		}
	}
	check(mira, true)
	check(member, true)
	check(drifter, false)
	p.Followups = policy.Anyone
	check(other, true)
	check(bot, false)
}

func TestValidateNamesEachFault(t *testing.T) {
	p := team("always", policy.Row{UnlistedUnaddressed: policy.Explicit})
	p.Rules = append(p.Rules, rule, policy.Rule{Name: "bare"})
	for _, want := range []string{`"always"`, "two rules", "no instruction", "github.admission.issues: unlisted_unaddressed"} {
		if err := p.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %s: %v", want, err)
		}
	}
}

func TestCase23_SecretsAreRedactedInEachSpelling(t *testing.T) {
	var s policy.Secrets
	s.Add("ghp_abc/def+1234", "short")
	got := s.Redact("https://x:ghp_abc%2Fdef%2B1234@host ghp_abc/def+1234 Basic eC1hY2Nlc3MtdG9rZW46Z2hwX2FiYy9kZWYrMTIzNA== short")
	if want := "https://x:[redacted]@host [redacted] Basic [redacted]== short"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestExpiredSecretsDoNotPileUp(t *testing.T) {
	var s policy.Secrets
	s.Add("lasting-secret")
	s.AddUntil("expired-token", time.Now().Add(-time.Second))
	s.Add("expired-token")
	s.AddUntil("current-token", time.Now().Add(time.Hour))
	if got := s.Redact("lasting-secret expired-token current-token"); got != "[redacted] expired-token [redacted]" {
		t.Errorf("got %s", got)
	}
}

func ExamplePolicy_Gate() {
	p := policy.Policy{Sources: map[string]policy.Access{"desk": {Allow: []string{"u1"}}}}
	for _, id := range []string{"u1", "u2"} {
		v := p.Gate(source.Trigger{Actor: source.Actor{ID: id}, Thread: source.Thread{Source: "desk", ID: "1"}, Addressed: true})
		fmt.Println(v.Strength, "-", v.Reason)
	}
	// Output:
	// explicit - a listed person addressed the agent
	// ignore - the sender is not on the allow list (default.unlisted_addressed is ignore)
}

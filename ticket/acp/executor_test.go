package acp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/acp"
	"github.com/superagent/superagent/ticket/sandbox"
	"github.com/superagent/superagent/ticket/workspace"
)

const (
	hang = `do:sh touch "$HOME/busy"; exec sleep 600`
	// gated runs until the test makes $HOME/go.
	gated = `do:sh touch "$HOME/busy"; until [ -e "$HOME/go" ]; do sleep 0.02; done`
)

func (r *rig) release() { r.succeeds(os.WriteFile(filepath.Join(r.home, "go"), nil, 0o600)) }

func TestATurn(t *testing.T) {
	for _, transport := range []string{"http", "stdio"} {
		t.Run(transport, func(t *testing.T) {
			r := newRig(t, transport)
			r.add(ticket.History, "It is cold.")
			r.succeeds(r.run("do:say I will look now.", "do:sh echo hot", "do:tool read_thread", `do:tool report {"status":"bogus"}`, ready))
			inOrder(t, r.read("log"), "You are an engineer.", "Ticket T1: Mend", "It is cold.",
				"read_thread: the thread (error: false)", "No such status. (error: true)", "Accepted.")
			if diff := cmp.Diff([]ticket.Report{{Status: ticket.Ready, Message: "Done."}}, r.reports); diff != "" {
				t.Error(diff)
			}
			want := []string{"input: " + r.inputs[0].String(), "assistant: I will look now.", "assistant: shell echo hot", "tool: hot"}
			if diff := cmp.Diff(want, r.transcript()[1:]); diff != "" || r.entries[1].Input != 1 {
				t.Errorf("the Input is recorded as %d\n%s", r.entries[1].Input, diff)
			}
		})
	}
}

func TestToolsAndModelReachIntoASandbox(t *testing.T) {
	for _, transport := range []string{"http", "stdio"} {
		t.Run(transport, func(t *testing.T) {
			r := newRig(t, transport)
			box := must(sandbox.New(sandbox.Config{ReadOnly: r.cfg.Agent.Installation()}))
			if err := box.Check(t.Context()); err != nil {
				t.Skip(err)
			}
			r.cfg.Workspaces = must(workspace.NewManager(workspace.Config{Dir: filepath.Join(r.home, "../.."), Runner: box}))
			r.script(llmtest.Text("Yes."))
			r.succeeds(r.run(chat, "do:tool read_thread", ready))
			inOrder(t, r.read("log"), "HTTP 200", "the thread", "Accepted.")
		})
	}
}

func TestAFollowUpInterrupts(t *testing.T) {
	r := newRig(t, "")
	wait := r.start(t.Context(), hang)
	r.awaitFile("busy")
	r.add(ticket.FollowUp, ready)
	r.succeeds(wait())
	inOrder(t, r.read("log"), "prompt: ", "prompt: Host: You were interrupted", "Follow-up 1", "Accepted.")
	inOrder(t, strings.Join(r.transcript(), "\n"), "assistant: shell touch", "tool: Interrupted.", "input: Follow-up 1")
}

func TestAReportWaitsForAnUnreadFollowUp(t *testing.T) {
	r := newRig(t, "deaf")
	wait := r.start(t.Context(), gated, ready)
	r.awaitFile("busy")
	r.add(ticket.FollowUp, `do:tool report {"status":"dropped"}`)
	r.awaitHandover()
	r.release()
	r.succeeds(wait())
	inOrder(t, r.read("log"), "Not run: a new message arrived", "Follow-up 1")
	if len(r.reports) != 1 || r.reports[0].Status != ticket.Dropped {
		t.Errorf("reports: %+v", r.reports)
	}
}

func TestContextWaitsForTheNextTurn(t *testing.T) {
	r := newRig(t, "")
	wait := r.start(t.Context(), gated, ready)
	r.awaitFile("busy")
	r.add(ticket.Context, "A stranger's remark.")
	r.awaitHandover()
	r.release()
	r.succeeds(wait())
	if log := r.read("log"); strings.Contains(log, "stranger") || len(r.reports) != 1 {
		t.Fatalf("it interrupted:\n%s", log)
	}
	r.add(ticket.FollowUp, ready)
	r.succeeds(r.run())
	inOrder(t, r.read("log"), "loaded session", "A stranger's remark.", "Follow-up 2")
}

func TestResume(t *testing.T) {
	digested := []string{"new session", "new session", "You are an engineer.", "Ticket T1", "an earlier session", "Use blue.", "> shell echo glaze", "> glaze", "Follow-up 2"}
	for traits, want := range map[string][]string{"able": {"new session", "loaded session\nprompt: Follow-up 2"}, "forgetful": digested, "corrupt": digested} {
		t.Run(traits, func(t *testing.T) {
			r := newRig(t, traits)
			r.add(ticket.FollowUp, "Use blue.")
			r.succeeds(r.run("do:sh echo glaze"))
			r.handed = 0 // as after a crash
			r.add(ticket.FollowUp, ready)
			r.succeeds(r.run())
			inOrder(t, r.read("log"), want...)
			if text := strings.Join(r.transcript(), "\n"); strings.Contains(text, "replayed") || strings.Count(text, "Use blue.") != 1 || len(r.reports) != 1 {
				t.Errorf("%d reports, and this transcript:\n%.2000s", len(r.reports), text)
			}
		})
	}
}

func TestAnInputSurvivesACrashBeforeItsAnswer(t *testing.T) {
	r := newRig(t, "")
	r.succeeds(r.run("do:say Hello."))
	r.add(ticket.FollowUp, "do:crash")
	for range 2 { // the second Run is handed nothing
		if err := r.run(); err == nil {
			t.Fatal("the follow-up did not reach the agent")
		}
	}
}

func TestADigestFitsTheContext(t *testing.T) {
	r := newRig(t, "")
	r.model.ContextTokens = 8000
	r.entries = []ticket.Entry{{Role: ticket.RoleInput, Text: "Use blue."}}
	for i := range 500 {
		r.entries = append(r.entries, ticket.Entry{Role: ticket.RoleTool, Text: fmt.Sprintf("step %d %s", i, strings.Repeat("x", 5000))})
	}
	r.succeeds(r.run())
	inOrder(t, r.read("log"), "Use blue.", "step 498", "step 499")
	if n := len(r.read("log")); n > 10_000 {
		t.Errorf("the prompt has %d bytes", n)
	}
}

func TestCase22_EveryProcessOfAnAgentEnds(t *testing.T) {
	// The child ignores SIGTERM, and holds the agent's own standard output.
	const child = `do:sh trap '' TERM HUP; sleep 600 >&3 2>&3 & echo $! $PPID >"$HOME/new"; mv "$HOME/new" "$HOME/pids"`
	for _, ending := range []string{hang, ready, "do:crash"} {
		t.Run(ending[3:5], func(t *testing.T) {
			r := newRig(t, "deaf stdio")
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			wait := r.start(ctx, child, ending)
			if r.awaitFile("pids"); ending == hang {
				stop()
			}
			if err := wait(); errors.Is(err, context.Canceled) != (ending == hang) || (err == nil) != (ending == ready) {
				t.Errorf("Run returned %v", err)
			}
			for pid := range strings.FieldsSeq(r.read("pids")) {
				if state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output(); len(state) > 0 && !strings.Contains(string(state), "Z") {
					t.Errorf("process %s lives: %s", pid, state)
				}
			}
		})
	}
}

func TestOnlyPermissionsAreServed(t *testing.T) {
	r := newRig(t, "")
	path := filepath.Join(t.TempDir(), "file")
	r.succeeds(r.run(
		`do:ask session/request_permission {"sessionId":"s1","toolCall":{"toolCallId":"1"},"options":[{"optionId":"no","name":"","kind":"reject_once"},{"optionId":"yes","name":"","kind":"allow_once"}]}`,
		`do:ask fs/write_text_file {"sessionId":"s1","path":"`+path+`","content":"x"}`,
		`do:ask fs/read_text_file {"sessionId":"s1","path":"`+path+`"}`,
		`do:ask terminal/create {"sessionId":"s1","command":"touch","args":["`+path+`"]}`))
	inOrder(t, r.read("log"), `request_permission: {`, `"yes"`, "Method not found", "Method not found", "Method not found")
	if _, err := os.Stat(path); err == nil {
		t.Error("the host made the file")
	}
}

func TestFailuresAreExplained(t *testing.T) {
	for _, c := range []struct {
		name, traits, order string
		set                 func(*rig)
		want                []string
	}{
		{"crash", "", "do:crash out of memory", func(*rig) {}, []string{"session/prompt", "exit status 3", "out of memory"}},
		{"no session", "mute", "", func(r *rig) { r.cfg.Patience = 50 * time.Millisecond }, []string{"opened no session"}},
		{"hung", "", hang, func(r *rig) { r.cfg.Silence = 50 * time.Millisecond }, []string{"did nothing for"}},
		{"the host's", "", "do:tool read_thread\n" + hang, func(r *rig) { r.doErr = ticket.ErrHalted }, []string{ticket.ErrHalted.Error()}},
		{"not an agent", "", "", func(r *rig) { r.cfg.Agent = acp.Agent{Command: "sh", Args: []string{"-c", "echo usage: kiln; exit 2"}} }, []string{"initialize", "exit status 2", "usage: kiln"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c.traits)
			c.set(r)
			err := r.run(c.order)
			if inOrder(t, fmt.Sprint(err), c.want...); len(err.Error()) > 2000 || source.IsPermanent(err) {
				t.Errorf("the error is too long, or permanent: %v", err)
			}
		})
	}
}

func TestFilesAndPlaceholders(t *testing.T) {
	r := newRig(t, "")
	r.model.Model = `a "model"`
	r.cfg.Agent.Files = map[string]string{"etc/rules": "{{json model}} {{ context_tokens }} {{instructions}}"}
	victim := filepath.Join(t.TempDir(), "victim")
	r.succeeds(errors.Join(os.MkdirAll(filepath.Join(r.home, "etc"), 0o700), os.Symlink(victim, filepath.Join(r.home, "etc/rules"))))
	r.succeeds(r.run("Print {{api_key}}."))
	inOrder(t, r.read("etc/rules"), `"a \"model\"" 128000 You are an engineer.`, "Print {{api_key}}.")
	if _, err := os.Stat(victim); err == nil || strings.Contains(r.read("log"), "You are an engineer.") {
		t.Errorf("the link was followed (%v), or the instructions were sent twice", err)
	}
}

func TestTryOpensASessionAndLeavesNothing(t *testing.T) {
	r := newRig(t, "")
	r.succeeds(r.executor().Try(t.Context()))
	r.cfg.Agent = acp.Agent{Command: "sh", Args: []string{"-c", "echo Node 22 is needed >&2; exit 1"}}
	inOrder(t, source.Explain(r.executor().Try(t.Context())), "agent sh", "Node 22 is needed", "Check the agent's command")
	if left, _ := filepath.Glob(filepath.Join(r.home, "../../trial*")); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
}

func TestMistakesAreRefused(t *testing.T) {
	r := newRig(t, "")
	for want, agent := range map[string]acp.Agent{
		"no command":        {},
		"{{url}} is not":    {Command: "a", Args: []string{"{{url}}"}},
		"variable's name":   {Command: "a", Env: map[string]string{"A=B": ""}},
		"within the agent'": {Command: "a", Files: map[string]string{"../x": ""}},
	} {
		r.cfg.Agent = agent
		r.cfg.Model = must(llm.New(r.model))
		_, err := acp.New(r.cfg)
		inOrder(t, fmt.Sprint(err), want)
	}
	r.cfg.Agent = acp.Codex().With(acp.Agent{Command: filepath.Join(t.TempDir(), "missing")})
	inOrder(t, source.Explain(r.executor().Check(t.Context())), "find the agent", "npm install -g @zed-industries/codex-acp")
}

func TestInstallation(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	program := filepath.Join(dir, "node_modules/kiln/bin/kiln")
	if err := errors.Join(os.MkdirAll(filepath.Dir(program), 0o700), os.WriteFile(program, nil, 0o700),
		os.Symlink(program, dir+"/link"), os.WriteFile(dir+"/plain", nil, 0o700)); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string][]string{"link": {dir + "/node_modules"}, "plain": {dir + "/plain"}, "missing": nil} {
		if got := (acp.Agent{Command: dir + "/" + command}).Installation(); !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", command, got, want)
		}
	}
}

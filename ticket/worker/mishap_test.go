package worker_test

import (
	"cmp"
	"strings"
	"syscall"
	"testing"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/ticket"
)

func TestEditWithoutANewStringDeletesNothing(t *testing.T) {
	r := newRig(t, steps(llmtest.Call("edit_file", llmtest.Args{"path": "f", "old_string": "a"}), edit("f", "b", "")))
	write(t, r.dir, "f", "abc")
	r.expect("new_string is missing", "Edited")
	if got := contents(r.dir, "f"); got != "ac" {
		t.Errorf("the file holds %q", got)
	}
}

func TestReadSaysWhenAPageIsNotTheFile(t *testing.T) {
	for text, differs := range map[string]bool{
		"\uFEFFcafé\r\n\ttea\r\n": false, "caf\xe9\n": true, "a\x1b[0m\n": true, "a\rb\n": true, strings.Repeat("x", 3000): true,
	} {
		r := newRig(t, steps(llmtest.Call("read_file", llmtest.Args{"path": "f"})))
		write(t, r.dir, "f", "\uFEFFfirst\n"+strings.TrimPrefix(text, "\uFEFF"))
		r.expect("first")
		if got := r.results()[0]; strings.Contains(got, "[line 2 is not shown exactly") != differs {
			t.Errorf("%.20q is shown as %q", text, got)
		}
	}
}

func TestCase46_NoFileEndsUpInTwoEncodings(t *testing.T) {
	const gbk = "// \xd6\xd0\xce\xc4\nname = 1\n"
	put := func(text string) llmtest.Reply {
		return llmtest.Call("write_file", llmtest.Args{"path": "f", "content": text})
	}
	for name, tt := range map[string]struct {
		before      string
		call        llmtest.Reply
		says, after string
	}{
		"GBK":                  {before: gbk, call: edit("f", "name", "名"), says: "not UTF-8"},
		"GBK, written whole":   {before: gbk, call: put("// 名\n"), says: "not UTF-8"},
		"GBK, ASCII edit":      {before: gbk, call: edit("f", "name", "id"), says: "Edited", after: "// \xd6\xd0\xce\xc4\nid = 1\n"},
		"Latin-1, as read":     {before: "caf\xe9\ntea\n", call: put("caf\uFFFD\nmilk\n"), says: "not UTF-8"},
		"Shift JIS trail byte": {before: "\x95\x5c\n", call: edit("f", `\`, "/"), says: "middle of a character"},
		"ISO-2022-JP":          {before: "\x1b$B$3\x1b(B tea\n", call: edit("f", "tea", "茶"), says: "not UTF-8"},
		"UTF-16":               {before: "\xff\xfea\x00b\x00", call: edit("f", "a", "xy"), says: "UTF-16"},
		"UTF-16, written":      {before: "a\x00b\x00", call: put("ab"), says: "UTF-16"},
		"ASCII":                {before: "tea\n", call: edit("f", "tea", "茶"), says: "Edited", after: "茶\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, steps(tt.call))
			write(t, r.dir, "f", tt.before)
			r.expect(tt.says)
			if got := contents(r.dir, "f"); got != cmp.Or(tt.after, tt.before) {
				t.Errorf("the file holds %q", got)
			}
		})
	}
}

func TestCase45_TheWorkersOwnTools(t *testing.T) {
	r := newRig(t, steps(
		llmtest.Call("write_file", llmtest.Args{"file_path": "p.json", "content": llmtest.Args{"a": 1}}),
		llmtest.Call("edit_file", llmtest.Args{"filePath": "p.json", "old_str": 1, "new_text": 2, "replaceAll": "True"}),
		llmtest.Call("read_file", llmtest.Args{"Path": "p.json", "offset": "2", "limit": "1"}),
		llmtest.Call("shell", llmtest.Args{"cmd": []string{"bash", "-lc", "echo $((6 * 7))"}, "timeout": "120000", "description": "Multiply"}),
		llmtest.Call("shell", llmtest.Args{"command": "rm p.json", "workdir": "elsewhere"}),
		llmtest.Call("write_file", llmtest.Args{"path": "p.json", "content": "more", "append": true})))
	r.expect("Wrote", "Edited", "2\t  \"a\": 2\n[more follows", "42\n", `no "workdir"`, `no "append"`)
	if got := contents(r.dir, "p.json"); got != "{\n  \"a\": 2\n}\n" {
		t.Errorf("the file holds %q", got)
	}
}

// A limit on the size of files stands in for the full disk. It holds for the
// whole process, so this test can't be parallel.
func TestFullDiskLeavesTheFileAsItWas(t *testing.T) {
	const limit = 4 << 20
	r := newRig(t, steps(edit("f", "start", strings.Repeat("more", 100))))
	before := "start" + strings.Repeat(".", limit-100)
	write(t, r.dir, "f", before)
	var old syscall.Rlimit
	must(0, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	must(0, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: old.Max}))
	defer func() { must(0, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }()
	r.expect(syscall.EFBIG.Error())
	if got := contents(r.dir, "f"); got != before {
		t.Errorf("the file now starts with %.20q", got)
	}
}

func TestLongInstructionsLeaveRoomToWork(t *testing.T) {
	r := newRig(t, llmtest.Config{ContextTokens: 8192, Script: llmtest.Roles(nil, steps(background(gated), llmtest.Report("waiting", "")).Script)})
	r.onWait = func() { write(t, r.dir, "go", "") }
	// It comes with the second turn, where a directory without a repository ignores the rest.
	r.checkout = &ticket.Checkout{Guidance: ticket.Guidance{Instructions: ticket.Document{Path: "AGENTS.md", Text: "Use tabs.\n" + strings.Repeat("Mind the glaze.\n", 2000)}}}
	r.expect()
	system := r.last().Messages[0].Content
	if !strings.Contains(system, "Use tabs.") || !strings.Contains(system, "The rest of AGENTS.md") {
		t.Errorf("the system prompt has %d bytes", len(system))
	}
}

func TestManyCallsFillTheContextAgainAndAgain(t *testing.T) {
	var burst llmtest.Reply
	for i := range 30 {
		burst = burst.And(llmtest.Call("read_file", llmtest.Args{"path": "big", "offset": i}))
	}
	replies := 0
	r := newRig(t, llmtest.Config{ContextTokens: 16384, Script: llmtest.Roles(nil, func(llmtest.Request) llmtest.Reply {
		if replies++; replies > 8 {
			return done
		}
		return burst
	})})
	write(t, r.dir, "big", strings.Repeat("some words on a line of the file\n", 100))
	r.add(ticket.FollowUp, "keep the old API")
	if err := r.run(); err != nil || !r.last().Contains("> keep the old API") {
		t.Errorf("%v; the last request was %.200v", err, r.last().Messages)
	}
}

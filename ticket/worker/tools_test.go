package worker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/superagent/superagent/eval/llm/llmtest"
)

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

func contents(dir, name string) string { return string(must(os.ReadFile(filepath.Join(dir, name)))) }

// gated is a command that runs until the file "go" exists.
const gated = "until [ -e go ]; do sleep 0.02; done; echo fin''ished; exit 3"

func job(tool string) llmtest.Reply { return llmtest.Call(tool, llmtest.Args{"job": 1}) }

func background(command string) llmtest.Reply {
	return llmtest.Call("shell", llmtest.Args{"command": command, "background": true})
}

// brief is a call whose timeout comes at once.
func brief(command string) llmtest.Reply {
	return llmtest.Call("shell", llmtest.Args{"command": command, "timeout": 0.001})
}

func TestShell(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", "ghp_hidden")
	r := newRig(t, steps(llmtest.Shell("echo out; echo err >&2; exit 7"), llmtest.Shell("seq 1000000"),
		llmtest.Shell(`printf 'a\363\240\201\201b\377'; cat`), llmtest.Shell("env")))
	r.expect("out\nerr\n[exit status 7]", "999999\n1000000\n[exit status 0]", "ab\uFFFD\n", "PATH=")
	got := r.results()
	if long := got[1]; len(long) > 25<<10 || !strings.HasPrefix(long, "1\n2\n") || !strings.Contains(long, "bytes left out") {
		t.Errorf("long output became %d bytes", len(long))
	}
	if strings.Contains(got[3], "ghp_hidden") {
		t.Error("the daemon's environment reached the shell")
	}
}

func edit(path, from, to string) llmtest.Reply {
	return llmtest.Call("edit_file", llmtest.Args{"path": path, "old_string": from, "new_string": to})
}

func TestFileToolsStayInTheDirectory(t *testing.T) {
	outside := t.TempDir()
	write(t, outside, "secret", "hidden")
	r := newRig(t, steps(done))
	for _, err := range []error{
		os.Symlink(outside, filepath.Join(r.dir, "dir")),
		os.Symlink(filepath.Join(outside, "secret"), filepath.Join(r.dir, "link")),
		syscall.Mkfifo(filepath.Join(r.dir, "fifo"), 0o600),
	} {
		must(0, err)
	}
	var calls llmtest.Reply
	var want []string
	secret := filepath.Join(outside, "secret")
	for _, path := range []string{secret, must(filepath.Rel(r.dir, secret)), "dir/secret", "dir/new/file", "link", "fifo", "fifo/x", ".", ""} {
		calls = calls.And(llmtest.Call("read_file", llmtest.Args{"path": path})).And(edit(path, "hidden", "x")).
			And(llmtest.Call("write_file", llmtest.Args{"path": path, "content": "x"}))
		want = append(want, "Error: ", "Error: ", "Error: ")
	}
	r.model.SetScript(steps(calls).Script)
	r.expect(want...)
	if contents(outside, "secret") != "hidden" || len(must(os.ReadDir(outside))) != 1 {
		t.Error("a file outside was changed")
	}
}

func TestEditAndWrite(t *testing.T) {
	put := func(text string) llmtest.Reply {
		return llmtest.Call("write_file", llmtest.Args{"path": "f", "content": text})
	}
	all := llmtest.Call("edit_file", llmtest.Args{"path": "f", "old_string": "a\n", "new_string": "b\nb\n", "replace_all": true})
	for _, tt := range []struct {
		before      string
		call        llmtest.Reply
		says, after string
	}{
		{"a\nb\nc\n", edit("f", "b\nc", "x"), "Edited", "a\nx\n"},
		{"\uFEFFa\r\nb\r\nc\r\n\xff\u200b\n", edit("f", "a\nb", "x\ny\nz"), "Edited", "\uFEFFx\r\ny\r\nz\r\nc\r\n\xff\u200b\n"},
		{"a\r\nb", edit("f", "\nb", "\nb\nc"), "Edited", "a\r\nb\r\nc"},
		{"a\r\na\n", all, "Replacements: 2", "b\r\nb\r\nb\nb\n"},
		{"x\na a", edit("f", "a", "b"), "2 places in f, the first at line 2", "x\na a"},
		{"aaa", edit("f", "aa", "b"), "2 places", "aaa"},
		{"a", edit("f", "z", "b"), "is not in f", "a"},
		{"a", edit("f", "", "b"), "is empty", "a"},
		{"a\tb", edit("f", "a b", "c"), "white space", "a\tb"},
		{"a\u200bb", edit("f", "ab", "c"), "invisible", "a\u200bb"},
		{"\uFEFFlong\r\nold\r\n", put("x\n"), "Wrote", "\uFEFFx\r\n"},
		{"a", put(""), "unchanged", "a"},
	} {
		r := newRig(t, steps(tt.call))
		write(t, r.dir, "f", tt.before)
		r.expect(tt.says)
		if got := contents(r.dir, "f"); got != tt.after || must(os.Stat(filepath.Join(r.dir, "f"))).Mode()&0o100 == 0 {
			t.Errorf("%q became %q, want %q with its mode", tt.before, got, tt.after)
		}
	}
}

func TestReadPages(t *testing.T) {
	r := newRig(t, steps(done))
	read := func(path string, offset, limit int) llmtest.Reply {
		return llmtest.Call("read_file", llmtest.Args{"path": path, "offset": offset, "limit": limit})
	}
	write(t, r.dir, "f", fmt.Sprintf("\uFEFFone\r\ntwo\r\n%s\r\nfour", strings.Repeat("x", 100000)))
	write(t, r.dir, "binary", "a\x00b")
	r.model.SetScript(steps(read("f", 0, 2), read(filepath.Join(r.dir, "f"), 3, 0), read("f", 9, 0), read("binary", 0, 0),
		llmtest.Call("write_file", llmtest.Args{"path": "a/b/c", "content": "deep"}), read("a/b/c", 0, 0)).Script)
	r.expect("1\tone\n2\ttwo\n[more follows: continue at offset 3]", "x…\n4\tfour\n", "has 4 lines", "not UTF-8", "Wrote", "1\tdeep")
}

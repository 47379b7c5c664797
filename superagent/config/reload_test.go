package config

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
)

type namedSource string

func (s namedSource) Name() string { return string(s) }

func (namedSource) Run(ctx context.Context, _ string, _ source.Sink) error {
	<-ctx.Done()
	return nil
}

// followed is a file under a running reloader, and the engine that it drives.
type followed struct {
	t    *testing.T
	path string

	mu       sync.Mutex
	applied  []string // "allow list/scope prompt"
	problems map[string]string
	refuse   error
}

func (f *followed) Apply(_ context.Context, p policy.Policy, s prompts.Set) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.refuse == nil {
		f.applied = append(f.applied, strings.Join(slices.Concat(p.Sources["desk"].Allow, p.Sources["desk"].AllowChats), ",")+"/"+s.Scope)
	}
	return f.refuse
}

func (f *followed) SetProblem(subject string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if delete(f.problems, subject); err != nil {
		f.problems[subject] = source.Explain(err)
	}
}

func allowing(people string) string {
	return "prompts_dir: team\npolicy:\n  desk:\n    allow: [" + people + "]\n"
}

func (f *followed) scope(text string) {
	write(f.t, filepath.Join(filepath.Dir(f.path), "team", "scope.md"), text)
}

// expect lets the reloader settle, then checks its one problem and all that it
// has applied.
func (f *followed) expect(problem string, applied ...string) {
	f.t.Helper()
	time.Sleep(4 * reloadInterval)
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	var shown string
	for _, text := range f.problems {
		shown += text
	}
	if !slices.Equal(f.applied, applied) || !strings.Contains(shown, problem) || len(f.problems) != min(len(problem), 1) {
		f.t.Fatalf("applied %q with problems %q, want %q and %q", f.applied, f.problems, applied, problem)
	}
}

func reloadTest(t *testing.T, test func(*followed)) {
	synctest.Test(t, func(t *testing.T) {
		f := &followed{t: t, path: write(t, filepath.Join(t.TempDir(), "superagent.yaml"), allowing("ana")), problems: map[string]string{}}
		f.scope("one")
		file, err := Load(f.path)
		if err != nil {
			t.Fatal(err)
		}
		p := &Parts{file: file, builtPrompts: prompts.Set{Scope: "one"}}
		p.Config.Policy, p.Config.Prompts, p.Config.Sources = file.EffectivePolicy(), p.builtPrompts, []source.Source{namedSource("desk")}
		go func() {
			if err := p.follow(t.Context(), f); err != nil {
				t.Error(err)
			}
		}()
		time.Sleep(reloadInterval / 2) // edits fall between readings
		f.expect("")
		test(f)
	})
}

func TestReloadAppliesEdits(t *testing.T) {
	reloadTest(t, func(f *followed) {
		write(f.t, f.path, allowing("ana")+"# only a comment\n")
		f.expect("")
		if err := os.Rename(write(f.t, f.path+".new", allowing("bo")), f.path); err != nil {
			f.t.Fatal(err)
		}
		f.expect("", "bo/one")
		f.scope("two")
		f.expect("", "bo/one", "bo/two")
	})
}

func TestCase58AReloadThatChangesOnlyLetterCaseIsApplied(t *testing.T) {
	reloadTest(t, func(f *followed) {
		write(f.t, f.path, allowing("Ana"))
		f.expect("", "Ana/one")
		write(f.t, f.path, allowing("Ana")+"    allow_chats: [oc_dev]\n")
		f.expect("", "Ana/one", "Ana,oc_dev/one")
		write(f.t, f.path, allowing("Ana")+"    allow_chats: [oc_Dev]\n")
		f.expect("", "Ana/one", "Ana,oc_dev/one", "Ana,oc_Dev/one")
	})
}

func TestReloadSkipsAFileThatIsBeingWritten(t *testing.T) {
	reloadTest(t, func(f *followed) {
		if err := os.Remove(f.path); err != nil {
			f.t.Fatal(err)
		}
		for _, part := range []string{"", "prompts_dir: team\n", "prompts_dir: team\npolicy:\n  desk:\n    allow: [an", allowing("ana, bo")} {
			time.Sleep(reloadInterval)
			write(f.t, f.path, part)
		}
		f.expect("", "ana,bo/one")
	})
}

func TestReloadKeepsTheLastGoodVersion(t *testing.T) {
	reloadTest(t, func(f *followed) {
		write(f.t, f.path, allowing("bo")+"  mod: auto\n")
		f.expect(`superagent.yaml:5: policy: "mod"`)
		write(f.t, f.path, strings.Replace(allowing("bo"), "desk", "deks", 1))
		f.expect(`Did you mean "desk"?`)
		write(f.t, f.path, "")
		f.expect("is empty")
		f.scope("two")
		f.expect("is empty", "ana/two")
		write(f.t, f.path, allowing("bo"))
		f.scope("\xff")
		f.expect("scope.md", "ana/two", "bo/two")
		f.scope("three")
		f.expect("", "ana/two", "bo/two", "bo/three")
	})
}

func TestReloadSaysWhatNeedsARestart(t *testing.T) {
	reloadTest(t, func(f *followed) {
		write(f.t, f.path, allowing("bo")+"workers: {max: 2}\n")
		f.expect("workers changed. Restart", "bo/one")
		write(f.t, f.path, allowing("bo"))
		f.expect("", "bo/one")
	})
}

func TestReloadTriesAgainWhenTheEngineFails(t *testing.T) {
	reloadTest(t, func(f *followed) {
		refuse := func(err error) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.refuse = err
		}
		refuse(errors.New("the disk is full"))
		write(f.t, f.path, allowing("bo"))
		f.expect("the disk is full")
		refuse(nil)
		f.expect("", "bo/one")
	})
}

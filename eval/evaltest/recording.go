package evaltest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
)

// ErrStale is returned by a replayed [Recording] that has no reply to this very
// prompt from this very model, so that a change fails rather than passes.
var ErrStale = errors.New("the recording is stale")

// staleError is ErrStale with its cause.
type staleError struct{ cause string }

func (e staleError) Error() string { return ErrStale.Error() + ": " + e.cause }
func (staleError) Unwrap() error   { return ErrStale }

// staleness returns what to say once of all the runs that failed as this one did.
func staleness(err error) string {
	if stale, ok := errors.AsType[staleError](err); ok {
		return stale.Error() + ". " + recordAgain
	}
	return ""
}

const recordAgain = "Record it again with a live model."

// runKey carries a runID in a context, from a Suite to a Recording.
type runKey struct{}

type runID struct {
	name    string
	n       int
	prompts prompts.Set
}

// Recording is an llm.Model that keeps a live model's replies in a file, or
// plays them back with no network. It is safe for concurrent use.
type Recording struct {
	// Router and Worker name the configured models. Set them before the first
	// case runs: a reply that was recorded under another name is then stale.
	Router, Worker string

	path string
	live llm.Model

	mu sync.Mutex
	// takes holds, by case, its replies to each prompt.
	takes map[string][]take
	// renewed holds the cases whose old takes have been dropped.
	renewed map[string]bool
}

// take is one reply. Prompt is a hash of the whole request.
type take struct {
	Prompt string `json:"prompt"`
	Model  string `json:"model,omitempty"`
	// Files holds a hash of each prompt file that a team may write, by name.
	Files map[string]string `json:"files,omitempty"`
	Run   int               `json:"run"`
	Reply llm.Message       `json:"reply"`
	Usage eval.Usage        `json:"usage"`
}

// Replay returns a Recording that answers from the file at path.
func Replay(path string) (*Recording, error) {
	r := &Recording{path: path, takes: map[string][]take{}, renewed: map[string]bool{}}
	raw, err := os.ReadFile(path)
	if err != nil {
		return r, fmt.Errorf("read the recording: %w", err)
	}
	text, err := prompts.Text(raw)
	if err == nil {
		err = json.Unmarshal([]byte(text), &r.takes)
	}
	if err != nil || r.takes == nil {
		return nil, fmt.Errorf("%s is not a recording: %w", path, errors.Join(err, fs.ErrInvalid))
	}
	return r, nil
}

// Record returns a Recording that asks live. [Recording.Save] then replaces, in
// the file at path, the replies of the cases that ran, and keeps the others.
func Record(path string, live llm.Model) (*Recording, error) {
	r, err := Replay(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r.live = live
	return r, nil
}

// Complete implements llm.Model.
func (r *Recording) Complete(ctx context.Context, req llm.Request) (llm.Response, error) {
	id, _ := ctx.Value(runKey{}).(runID)
	text, err := json.Marshal(req)
	if err != nil {
		return llm.Response{}, err
	}
	t := take{Prompt: hash(string(text)), Model: r.Router, Files: fileHashes(id.prompts), Run: id.n}
	if len(req.Tools) > 0 {
		t.Model = r.Worker
	}
	if r.live == nil {
		return r.play(id.name, t)
	}
	resp, err := r.live.Complete(ctx, req)
	if err != nil {
		return resp, err
	}
	t.Reply, t.Usage = resp.Message, resp.Usage
	t.Reply.Reasoning = llm.Reasoning{}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.renewed[id.name] {
		r.takes[id.name], r.renewed[id.name] = nil, true
	}
	r.takes[id.name] = append(r.takes[id.name], t)
	return resp, nil
}

func (r *Recording) play(name string, want take) (llm.Response, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	why, least := "this case was never recorded", math.MaxInt
	for _, t := range r.takes[name] {
		difference, distance := t.differs(want)
		if distance == 0 {
			return llm.Response{Message: t.Reply, Usage: t.Usage}, nil
		}
		if distance < least { // a comparison records a case under two sets of prompts
			why, least = difference, distance
		}
	}
	return llm.Response{}, source.Permanent(staleError{why}, recordAgain)
}

// differs says why t is no reply to want, and how far it is from being one.
func (t take) differs(want take) (why string, distance int) {
	var files []string
	for _, name := range slices.Sorted(maps.Keys(t.Files)) {
		if t.Files[name] != want.Files[name] {
			files = append(files, name)
		}
	}
	switch {
	case t.Model != want.Model && t.Model != "" && want.Model != "":
		return "the model has changed from " + t.Model + " to " + want.Model, 1
	case t.Prompt != want.Prompt && len(files) > 0:
		return "the prompt has changed in " + strings.Join(files, " and "), 2 + len(files)
	case t.Prompt != want.Prompt:
		return "the prompt has changed since this case was recorded", 2
	case t.Run != want.Run:
		return "this case was recorded with fewer repeats", 1
	}
	return "", 0
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func fileHashes(s prompts.Set) map[string]string {
	short := func(text string) string { return hash(text)[:8] }
	return map[string]string{
		"communication.md": short(s.Communication), "scope.md": short(s.Scope), "delivery.md": short(s.Delivery),
		"router.md": short(s.Router), "stop.md": short(s.Stop), "worker.md": short(s.Worker),
	}
}

// Save writes the file, whole or not at all. For a replay it does nothing.
func (r *Recording) Save() error {
	if r.live == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	text, err := json.MarshalIndent(r.takes, "", "  ")
	if err == nil {
		err = os.WriteFile(r.path+".new", append(text, '\n'), 0o644)
	}
	if err == nil {
		err = os.Rename(r.path+".new", r.path)
	}
	if err != nil {
		return fmt.Errorf("save the recording: %w", err)
	}
	return nil
}

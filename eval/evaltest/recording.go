package evaltest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
)

// ErrStale is returned by a replayed [Recording] that has no reply to this very
// prompt, so that a changed prompt fails rather than passes.
var ErrStale = errors.New("the recording is stale")

// runKey carries a runID in a context, from a Suite to a Recording.
type runKey struct{}

type runID struct {
	name string
	n    int
}

// Recording is an llm.Model that keeps a live model's replies in a file, or
// plays them back with no network. It is safe for concurrent use.
type Recording struct {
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
	Prompt string      `json:"prompt"`
	Run    int         `json:"run"`
	Reply  llm.Message `json:"reply"`
	Usage  eval.Usage  `json:"usage"`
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
	sum := sha256.Sum256(text)
	t := take{Prompt: hex.EncodeToString(sum[:12]), Run: id.n}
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
	why := "this case was never recorded"
	if len(r.takes[name]) > 0 {
		why = "the prompt has changed since this case was recorded"
	}
	for _, t := range r.takes[name] {
		if t.Prompt == want.Prompt && t.Run == want.Run {
			return llm.Response{Message: t.Reply, Usage: t.Usage}, nil
		} else if t.Prompt == want.Prompt {
			why = "this case was recorded with fewer repeats"
		}
	}
	return llm.Response{}, source.Permanent(fmt.Errorf("%w: %s", ErrStale, why), "Record it again with a live model.")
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

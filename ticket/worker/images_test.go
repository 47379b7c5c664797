package worker_test

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/ticket"
)

// noise returns a square PNG of about side² bytes.
func noise(seed byte, side int) string {
	picture := image.NewGray(image.Rect(0, 0, side, side))
	must(rand.NewChaCha8([32]byte{seed}).Read(picture.Pix))
	var file bytes.Buffer
	encoder := png.Encoder{CompressionLevel: png.NoCompression}
	must(0, encoder.Encode(&file, picture))
	return file.String()
}

func look(path string) llmtest.Reply { return llmtest.Call("read_file", llmtest.Args{"path": path}) }

func (r *rig) album() string { return filepath.Join(r.dir, "..", "images") }

func (r *rig) checkTranscriptIsSmall() {
	r.t.Helper()
	for _, e := range r.entries {
		if size := len(e.Text) + len(e.State); size > 4<<10 {
			r.t.Errorf("an entry of the role %s has %d bytes", e.Role, size)
		}
	}
}

func TestCase50_AnImageOutlivesItsFileAndARestart(t *testing.T) {
	picture := noise(0, 200)
	r := newRig(t, steps(look("shot").And(llmtest.Shell("rm shot"))))
	write(t, r.dir, "shot", picture)
	for range 2 { // the second Run starts from the transcript
		r.expect("image/png")
		if got := r.last().Images(); len(got) != 1 || string(got[0].Data) != picture {
			t.Errorf("the model got %d images", len(got))
		}
	}
	r.checkTranscriptIsSmall()

	must(0, os.RemoveAll(r.album()))
	r.expect()
	if last := r.last(); len(last.Images()) != 0 || !last.Contains("no longer shown") {
		t.Errorf("on another machine the model got %+v", last.Messages[2:])
	}
}

func TestCase50_TheModelIsToldOfAnImageThatItCannotSee(t *testing.T) {
	model := steps(look("huge"), look("shot"), look("shot"))
	model.TextOnly = true
	r := newRig(t, model)
	write(t, r.dir, "huge", noise(0, 2100))
	write(t, r.dir, "shot", noise(0, 10))
	r.expect("scale it down", "image/png", "takes no images", "Accepted")
}

func TestCase50_CompactionCountsImages(t *testing.T) {
	var looks []llmtest.Reply
	for i := range 12 {
		looks = append(looks, look(fmt.Sprint(i)))
	}
	r := newRig(t, llmtest.Config{Script: llmtest.Roles(nil, steps(looks[0], looks[1:]...).Script)})
	r.window = 20000
	for i := range looks {
		write(t, r.dir, fmt.Sprint(i), noise(byte(i), 100))
	}
	r.onRecord = func(e ticket.Entry) error {
		if n := len(r.entries); n > 0 && r.entries[n-1].Checkpoint {
			return errCrash
		}
		return nil
	}
	if err := r.run(); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	kept := len(r.last().Images())
	if held := len(must(os.ReadDir(r.album()))); kept == 0 || held != kept {
		t.Errorf("after the compaction the model got %d images, and %d are stored", kept, held)
	}
	r.onRecord = nil
	from := r.model.Count()
	r.expect()
	if got := len(r.model.Requests()[from].Images()); got != kept || len(r.reports) != 1 {
		t.Errorf("after a restart it got %d images, not %d; reports: %+v", got, kept, r.reports)
	}
	r.checkTranscriptIsSmall()
}

func TestOldImagesGiveWayToNewOnes(t *testing.T) {
	var looks llmtest.Reply
	for range 10 {
		looks = looks.And(look("shot"))
	}
	r := newRig(t, steps(looks))
	write(t, r.dir, "shot", noise(0, 1900))
	r.expect()
	last := r.last()
	dropped := slices.DeleteFunc(slices.Clone(last.Messages), func(m llmtest.Message) bool { return !strings.Contains(m.Content, "Read it again") })
	if len(dropped) != 6 || len(last.Images()) != 4 {
		t.Errorf("%d images were dropped and %d sent", len(dropped), len(last.Images()))
	}
}

package acp

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/superagent/superagent/eval/llm"
)

const (
	imageRefused = "[An image was left out here: the model's provider refused it. The model may read only text, or the image may be damaged or too large.]"
	// maxVerdicts bounds what a run remembers. What it forgets costs one more refusal.
	maxVerdicts = 4096
)

// imageRefusals are the statuses with which services refuse an image.
var imageRefusals = []int{http.StatusBadRequest, http.StatusNotFound, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}

// post makes a call, and if that is refused, repeats it without the images that
// the service has not taken before. An agent keeps an image in its session, so
// one that is refused would fail every later call of the ticket.
func (g *gateway) post(ctx context.Context, api llm.API, header http.Header, body []byte) (*http.Response, error) {
	var untried []imageID
	body = withoutImages(body, func(id imageID) bool {
		verdict := g.images.verdict(id)
		if verdict == imageUntried {
			untried = append(untried, id)
		}
		return verdict == imageOmitted
	})
	verdict := imageTaken
	resp, err := g.model.Post(ctx, api, header, body)
	if err == nil && len(untried) > 0 && slices.Contains(imageRefusals, resp.StatusCode) {
		resp.Body.Close()
		verdict = imageOmitted
		body = withoutImages(body, func(id imageID) bool { return g.images.verdict(id) != imageTaken })
		resp, err = g.model.Post(ctx, api, header, body)
	}
	if err == nil && resp.StatusCode == http.StatusOK {
		g.images.settle(untried, verdict)
	}
	return resp, err
}

type imageID [sha256.Size]byte

type imageVerdict int

const (
	imageUntried imageVerdict = iota
	imageTaken
	imageOmitted
)

// imageVerdicts holds what became of the images of one run's calls.
type imageVerdicts struct {
	mu    sync.Mutex
	known map[imageID]imageVerdict
}

func (v *imageVerdicts) verdict(id imageID) imageVerdict {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.known[id]
}

func (v *imageVerdicts) settle(ids []imageID, verdict imageVerdict) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.known == nil || len(v.known) >= maxVerdicts {
		v.known = map[imageID]imageVerdict{}
	}
	for _, id := range ids {
		v.known[id] = verdict
	}
}

// imagePlaces are the keys that lead to an image on any wire: to the messages, to
// a message's parts, and to the parts of a tool's result among those.
var imagePlaces = [][]string{{"messages", "input"}, {"content", "output"}, {"content"}}

// textTypes maps each wire's type of an image to its type of a text.
var textTypes = map[string]string{`"image"`: "text", `"image_url"`: "text", `"input_image"`: "input_text"}

// withoutImages puts a note in the place of each image of a call that omit picks.
func withoutImages(body []byte, omit func(imageID) bool) []byte {
	return replaceImages(body, imagePlaces, omit)
}

func replaceImages(value json.RawMessage, places [][]string, omit func(imageID) bool) json.RawMessage {
	var fields map[string]json.RawMessage
	if !bytes.Contains(value, []byte("image")) || json.Unmarshal(value, &fields) != nil {
		return value
	}
	textType, isImage := textTypes[string(fields["type"])]
	switch {
	case isImage && omit(sha256.Sum256(slices.Concat(fields["source"], fields["image_url"]))):
		note, _ := json.Marshal(textPart{textType, imageRefused, fields["cache_control"]}) // it was just decoded
		return note
	case isImage, len(places) == 0:
		return value
	}
	changed := false
	for _, key := range places[0] {
		var list []json.RawMessage
		if json.Unmarshal(fields[key], &list) != nil {
			continue
		}
		for i, element := range list {
			list[i] = replaceImages(element, places[1:], omit)
			changed = changed || !bytes.Equal(list[i], element)
		}
		fields[key], _ = json.Marshal(list) // likewise
	}
	if changed {
		value, _ = json.Marshal(fields) // likewise
	}
	return value
}

type textPart struct {
	Type       string          `json:"type"`
	Text       string          `json:"text"`
	Breakpoint json.RawMessage `json:"cache_control,omitempty"`
}

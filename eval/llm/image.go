package llm

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// MaxImage is the largest Image in bytes. It is 5 MB in base64, which is the
// most that Anthropic takes.
const MaxImage = 5 << 20 * 3 / 4

// imageTokens is about what providers charge for a screenshot.
const imageTokens = 1600

// Image is a picture in a user's or a tool's Message.
type Image struct {
	// MediaType is image/png, image/jpeg, image/gif or image/webp.
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// ErrNotImage means that a file is in none of the formats that models take.
var ErrNotImage = errors.New("it is not a PNG, JPEG, GIF or WebP image")

// NewImage returns the Image that a file holds, going by its content. It
// refuses one of more than [MaxImage] bytes.
func NewImage(data []byte) (Image, error) {
	mediaType := http.DetectContentType(data)
	switch mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
	default:
		return Image{}, ErrNotImage
	}
	if len(data) > MaxImage {
		return Image{}, fmt.Errorf("the image has %d bytes, and models take at most %d", len(data), MaxImage)
	}
	return Image{MediaType: mediaType, Data: data}, nil
}

func (i Image) base64() string { return base64.StdEncoding.EncodeToString(i.Data) }

func (i Image) dataURL() string { return "data:" + i.MediaType + ";base64," + i.base64() }

// The most that one request carries. Providers refuse a body over 32 MB, and
// Anthropic takes only small images once there are more than 20.
const (
	maxImages     = 20
	maxImageBytes = 15 << 20
)

// What the model reads in the place of a message's images.
const (
	noteTextOnly = "[An image was left out here: this model reads only text.]"
	noteRefused  = "[An image was left out here: the model's provider refused it. It may be damaged or too large.]"
	noteOld      = "[An image was left out here to make room for newer ones.]"
)

// imagesID identifies a message's images. The same picture in another message
// has another id, so it gets another try.
func (m Message) imagesID() string {
	h := sha256.New()
	fmt.Fprintf(h, "%q %q", m.CallID, m.Content)
	for _, image := range m.Images {
		h.Write(image.Data)
	}
	return string(h.Sum(nil))
}

func (m *Message) dropImages(note string) {
	m.Images = nil
	m.Content = strings.TrimLeft(m.Content+"\n"+note, "\n")
}

// dropOldImages keeps the images of messages within the limits. Each time they
// are passed it frees half of the room, so the cached prefix seldom changes.
func dropOldImages(messages []Message) {
	var count, size, oldest int
	tally := func(m Message, sign int) {
		for _, image := range m.Images {
			count += sign
			size += sign * len(image.Data)
		}
	}
	for i, m := range messages {
		tally(m, 1)
		if count <= maxImages && size <= maxImageBytes {
			continue
		}
		for ; oldest < i && (count > maxImages/2 || size > maxImageBytes/2); oldest++ {
			if len(messages[oldest].Images) > 0 {
				tally(messages[oldest], -1)
				messages[oldest].dropImages(noteOld)
			}
		}
	}
}

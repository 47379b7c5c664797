package llm

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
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

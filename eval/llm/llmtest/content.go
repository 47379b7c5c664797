package llmtest

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// part is one part or block of a message's content, on any wire.
type part struct {
	Type, Text   string
	CacheControl *struct{} `json:"cache_control"`
	ImageURL     imageURL  `json:"image_url"`

	// The rest are the Messages wire's.
	Source struct {
		MediaType string `json:"media_type"`
		Data      string
	}
	ID, Name        string
	Input           json.RawMessage
	CallID          string `json:"tool_use_id"`
	Content         content
	Signature, Data string
}

// imageURL is a string on the Responses wire, and an object on the chat wire.
type imageURL struct{ URL string }

func (u *imageURL) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &u.URL)
	}
	return json.Unmarshal(data, (*struct{ URL string })(u))
}

// content is a list of parts. A string stands for one text.
type content []part

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

// add puts the texts, images and breakpoints of parts in the Message.
func (m *Message) add(parts ...part) {
	for _, p := range parts {
		m.Content += p.Text
		if p.CacheControl != nil {
			m.Breakpoints++
		}
		switch p.Type {
		case "image":
			m.Images = append(m.Images, decodeImage(p.Source.MediaType, p.Source.Data))
		case "image_url", "input_image":
			mediaType, data, _ := strings.Cut(strings.TrimPrefix(p.ImageURL.URL, "data:"), ";base64,")
			m.Images = append(m.Images, decodeImage(mediaType, data))
		}
	}
}

func decodeImage(mediaType, encoded string) Image {
	data, _ := base64.StdEncoding.DecodeString(encoded) // what doesn't decode is refused as a broken image
	return Image{MediaType: mediaType, Data: data}
}

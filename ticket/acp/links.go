package acp

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

var (
	// partKeys lead from a call to its messages, and from those to their parts.
	partKeys = []string{"messages", "input", "system", "content", "output", "source", "image_url", "video_url", "audio_url", "file"}
	// linkKeys hold an address on some wire, unless that is the data itself.
	linkKeys = []string{"url", "image_url", "video_url", "audio_url", "file_url"}

	errLink = errors.New("it names an image or a file by its address; send the data itself")
)

// maxPartDepth is far more than any wire's.
const maxPartDepth = 16

// checkLinks refuses a call that would have the service fetch an address, which
// would be a way around the sandbox's network rules.
func checkLinks(value json.RawMessage, depth int) error {
	if depth > maxPartDepth {
		return errors.New("its messages are nested too deeply")
	}
	var list []json.RawMessage
	_ = json.Unmarshal(value, &list) // it may be an object, or a text
	for _, element := range list {
		if err := checkLinks(element, depth+1); err != nil {
			return err
		}
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(value, &fields) // likewise
	for key, field := range fields {
		key = strings.ToLower(strings.ToUpper(key))
		var text string
		switch {
		case key == "input" && depth > 0: // a tool's arguments
		case field[0] == '"':
			if (key == "file_data" || slices.Contains(linkKeys, key)) && json.Unmarshal(field, &text) == nil && isLink(text) {
				return errLink
			}
		case slices.Contains(partKeys, key):
			if err := checkLinks(field, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// isLink is false for a data URL, and for bare base64.
func isLink(text string) bool {
	return !strings.HasPrefix(text, "data:") && strings.ContainsAny(text, ":.")
}

package llmtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"image"
	_ "image/gif"  // for image.DecodeConfig
	_ "image/jpeg" // likewise
	_ "image/png"  // likewise
	"regexp"
	"slices"
	"strings"
)

// Anthropic's limits.
const (
	maxBreakpoints = 4
	maxImageBytes  = 5 << 20 * 3 / 4
	maxImageSide   = 8000
	maxImages      = 100
)

// refuse returns why the provider answers r with 400, or "".
func (m *Model) refuse(r Request) string {
	switch {
	case r.Model == "" || len(r.Messages) == 0:
		return "model and messages are required"
	case m.cfg.MaxOutput > 0 && r.MaxOutput > m.cfg.MaxOutput:
		return fmt.Sprintf("max_tokens: %d > %d, which is the maximum allowed number of output tokens for %s", r.MaxOutput, m.cfg.MaxOutput, r.Model)
	case m.cfg.TextOnly && len(r.Images()) > 0:
		return "This model does not support image input."
	}
	var onWire string
	switch r.Wire {
	case Chat:
		onWire = m.cfg.Provider.refuseChat(r)
	case Responses:
		onWire = refuseResponses(r)
	case Messages:
		onWire = refuseMessages(r)
	}
	return cmp.Or(onWire, m.cfg.Provider.refuseFields(r), unpaired(r.Messages), badImages(r.Images()), badBreakpoints(r))
}

func (p Provider) refuseFields(r Request) string {
	has := func(field string) bool { return r.Fields[field] != nil }
	saysJSON := func(m Message) bool { return strings.Contains(strings.ToLower(m.Content), "json") }
	switch {
	case p == OpenAI && has("max_tokens"):
		return "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
	case p == OpenAI && has("temperature") && string(r.Fields["temperature"]) != "1":
		return "Unsupported value: 'temperature' must be 1 with this model."
	case p == OpenAI && r.breakpoints() > 0:
		return "Unknown parameter: 'cache_control'."
	case p == DeepSeek && strings.Contains(string(r.Fields["response_format"]), "json_schema"):
		return "This response_format type is unavailable now"
	case p == DeepSeek && has("tool_choice") && !slices.Contains([]string{`"auto"`, `"none"`}, string(r.Fields["tool_choice"])):
		return "Thinking mode does not support this tool_choice"
	case (p == OpenAI || p == DeepSeek) && r.JSON && !slices.ContainsFunc(r.Messages, saysJSON):
		return "The prompt must contain the word 'json' to use a 'response_format' of type 'json_object'."
	}
	return ""
}

// newOpenAIModel matches gpt-5.6 and later.
var newOpenAIModel = regexp.MustCompile(`^gpt-(5\.[6-9]|[6-9])`)

func (p Provider) refuseChat(r Request) string {
	if p == OpenAI && newOpenAIModel.MatchString(r.Model) && len(r.Tools) > 0 && r.Effort != "none" {
		return fmt.Sprintf("Function tools with reasoning_effort are not supported for %s in /v1/chat/completions. "+
			"To use function tools, use /v1/responses or set reasoning_effort to 'none'.", r.Model)
	}
	for i, m := range r.Messages {
		switch calls := len(m.Calls) > 0; {
		case p != Generic && p != Ollama && !calls && m.Fields["content"] == nil:
			return fmt.Sprintf("messages[%d] must contain 'content'", i)
		case m.Role != "user" && len(m.Images) > 0:
			return fmt.Sprintf("Invalid 'messages[%d]'. Image URLs are only allowed for messages with role 'user'.", i)
		case p == DeepSeek && calls && m.Fields["reasoning_content"] == nil && !strings.Contains(string(r.Fields["thinking"]), "disabled"):
			return "The reasoning_content in the thinking mode must be passed back to the API."
		case p == OpenRouter && calls && m.Fields["reasoning_details"] == nil:
			return "A function call is missing its thought signature."
		}
	}
	return ""
}

func refuseResponses(r Request) string {
	for _, field := range []string{"messages", "reasoning_effort", "response_format", "max_completion_tokens"} {
		if r.Fields[field] != nil {
			return fmt.Sprintf("Unsupported parameter: '%s'.", field)
		}
	}
	for _, m := range r.Messages {
		for _, s := range m.Signatures {
			if s != encrypted(r.Model) {
				return "The encrypted content for a reasoning item could not be verified."
			}
		}
	}
	return ""
}

var toolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func refuseMessages(r Request) string {
	switch {
	case r.Header.Get("Anthropic-Version") == "":
		return "anthropic-version: header is required"
	case r.MaxOutput < 1:
		return "max_tokens: Field required"
	case r.Last().Role == "assistant":
		return "This model does not support assistant message prefill. The conversation must end with a user message."
	}
	for _, field := range []string{"reasoning_effort", "response_format", "stream_options", "prompt_cache_key"} {
		if r.Fields[field] != nil {
			return field + ": Extra inputs are not permitted"
		}
	}
	prefixes, ids := r.prefixes(), map[string]bool{}
	dropsBlocks := bytes.Contains(r.Fields["thinking"], []byte("drop_block"))
	for i, m := range r.Messages {
		if m.Role != "tool" && strings.TrimSpace(m.Content) == "" && len(m.Calls)+len(m.Images)+len(m.Signatures) == 0 {
			return fmt.Sprintf("messages.%d: text content blocks must contain non-whitespace text", i)
		}
		for _, s := range m.Signatures {
			if s != prefixes[i].digest && !dropsBlocks {
				return fmt.Sprintf("messages.%d.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.", i)
			}
		}
		for _, c := range m.Calls {
			if ids[c.ID] || !toolUseID.MatchString(c.ID) || !strings.HasPrefix(c.Arguments, "{") {
				return fmt.Sprintf("messages.%d: `tool_use` ids must be unique and match %s, and input must be an object", i, toolUseID)
			}
			ids[c.ID] = true
		}
	}
	return ""
}

func unpaired(messages []Message) string {
	open := map[string]bool{}
	for i, m := range messages {
		if m.Role == "tool" {
			if !open[m.CallID] {
				return fmt.Sprintf("messages[%d] has the role 'tool' but answers no preceding tool call", i)
			}
			delete(open, m.CallID)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, c := range m.Calls {
			if c.ID == "" || open[c.ID] || !json.Valid([]byte(c.Arguments)) {
				return fmt.Sprintf("messages[%d] has a tool call without a unique id or valid JSON arguments", i)
			}
			open[c.ID] = true
		}
	}
	if len(open) > 0 {
		return "An assistant message with 'tool_calls' must be followed by a tool message for each 'tool_call_id'."
	}
	return ""
}

func badImages(images []Image) string {
	if len(images) > maxImages {
		return fmt.Sprintf("too many images: %d > %d", len(images), maxImages)
	}
	for _, i := range images {
		size, format, err := image.DecodeConfig(bytes.NewReader(i.Data))
		switch {
		case len(i.Data) > maxImageBytes:
			return "image exceeds 5 MB maximum"
		case i.MediaType == "image/webp": // the standard library can't read it
		case err != nil, "image/"+format != i.MediaType:
			return "Could not process image"
		case max(size.Width, size.Height) > maxImageSide:
			return fmt.Sprintf("At least one of the image dimensions exceed max allowed size: %d pixels", maxImageSide)
		}
	}
	return ""
}

func (r Request) breakpoints() int {
	_, n := r.toolText()
	if r.Fields["cache_control"] != nil {
		n++
	}
	for _, m := range r.Messages {
		n += m.Breakpoints
	}
	return n
}

func badBreakpoints(r Request) string {
	if n := r.breakpoints(); n > maxBreakpoints {
		return fmt.Sprintf("A maximum of %d blocks with cache_control may be provided. Found %d.", maxBreakpoints, n)
	}
	return ""
}

package llm

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	openai "github.com/sashabaranov/go-openai"

	"github.com/superagent/superagent/source"
)

// chat makes a call on the chat wire.
func (c *Client) chat(ctx context.Context, p prompt) (reply, error) {
	// Claude behind OpenRouter or another proxy caches only at breakpoints.
	var breakpoints []int
	if strings.Contains(strings.ToLower(c.cfg.Model), "claude") && c.host != anthropicHost {
		breakpoints = p.breakpoints()
	}
	x := &exchange{client: c, api: Chat, more: fields{"messages": encode(chatMessages(p, breakpoints))}}
	if c.host == openAIHost && !p.noCacheHints {
		x.more["prompt_cache_key"] = encode(p.key)
	}
	stream, err := x.openAI().CreateChatCompletionStream(ctx, chatRequest(c.cfg.Model, p))
	switch {
	case errors.Is(err, openai.ErrChatCompletionInvalidModel):
		return reply{}, source.Permanent(outage{errors.New("it is not a chat model")}, "Choose a chat model.")
	case errors.Is(err, openai.ErrReasoningToolsRequireResponses), errors.Is(err, openai.ErrReasoningEffortUnsupported) && p.effort != c.cfg.ReasoningEffort:
		return reply{}, errNeedsResponses()
	case errors.Is(err, openai.ErrReasoningEffortUnsupported):
		return reply{}, source.Permanent(outage{err}, "Change the model's reasoning effort.")
	case err != nil:
		return reply{}, err
	}
	defer stream.Close()
	a := chatAnswer{open: map[int]*growingCall{}}
	err = x.read(a.take)
	return a.reply(), err
}

// chatRequest returns all of a request but its messages.
func chatRequest(model string, p prompt) openai.ChatCompletionRequest {
	req := openai.ChatCompletionRequest{Model: model, ReasoningEffort: p.effort}
	switch {
	case p.noCap:
	case p.completionCap:
		req.MaxCompletionTokens = p.output
	default:
		req.MaxTokens = p.output //nolint:staticcheck // the only cap that most providers honour
	}
	if !p.noUsage {
		req.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	}
	if p.JSON && !p.noJSON {
		req.ResponseFormat = &openai.ChatCompletionResponseFormat{Type: openai.ChatCompletionResponseFormatTypeJSONObject}
	}
	for _, t := range p.Tools {
		req.Tools = append(req.Tools, openai.Tool{Type: openai.ToolTypeFunction,
			Function: &openai.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: t.Schema}})
	}
	return req
}

// chatMessage has the fields that go-openai's message lacks.
type chatMessage struct {
	Role    Role        `json:"role"`
	Content chatContent `json:"content,omitempty"`
	Calls   []chatCall  `json:"tool_calls,omitempty"`
	CallID  string      `json:"tool_call_id,omitempty"`

	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	Reasoning        *string         `json:"reasoning,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
}

type chatCall struct {
	Extra json.RawMessage `json:"extra_content,omitempty"`
	openai.ToolCall
}

type chatPart struct {
	openai.ChatMessagePart
	CacheControl json.RawMessage `json:"cache_control,omitempty"`
}

// chatContent is sent as a string where it can be, which every server takes.
type chatContent []chatPart

func (c chatContent) MarshalJSON() ([]byte, error) {
	if len(c) == 1 && c[0].CacheControl == nil {
		return json.Marshal(c[0].Text)
	}
	return json.Marshal([]chatPart(c))
}

func chatParts(text string, images []Image) chatContent {
	var parts chatContent
	if text != "" {
		parts = append(parts, chatPart{ChatMessagePart: openai.ChatMessagePart{Type: openai.ChatMessagePartTypeText, Text: text}})
	}
	for _, image := range images {
		url := &openai.ChatMessageImageURL{URL: image.dataURL()}
		parts = append(parts, chatPart{ChatMessagePart: openai.ChatMessagePart{Type: openai.ChatMessagePartTypeImageURL, ImageURL: url}})
	}
	return parts
}

// chatMessages words a conversation. A tool's result can't hold images here, so
// they follow the step's results in a user's message.
func chatMessages(p prompt, breakpoints []int) []chatMessage {
	var all []chatMessage
	var shown chatContent
	for i, m := range p.Messages {
		out := chatMessage{Role: m.Role, CallID: m.CallID}
		if m.Role == RoleTool && len(m.Images) > 0 {
			shown = append(shown, chatParts("The result of the tool call "+m.CallID+" shows this. It is no message from a person.", m.Images)...)
			m.Images = nil
		}
		out.Content = chatParts(m.Content, m.Images)
		if m.Role == RoleAssistant {
			out.addReply(m, p.form)
		}
		all = append(all, out)

		stepEnds := i+1 == len(p.Messages) || p.Messages[i+1].Role != RoleTool
		if stepEnds && shown != nil {
			all = append(all, chatMessage{Role: RoleUser, Content: shown})
			shown = nil
		}
		last := all[len(all)-1].Content
		if slices.Contains(breakpoints, i) && len(last) > 0 {
			last[len(last)-1].CacheControl = json.RawMessage(`{"type":"ephemeral"}`)
		}
	}
	return all
}

// addReply adds an assistant's calls, and its reasoning as it came.
func (out *chatMessage) addReply(m Message, f form) {
	r := m.Reasoning
	if f.needReasoning && r.Content == nil {
		r.Content = new("")
	}
	if f.noReasoning {
		r = Reasoning{}
	}
	out.ReasoningContent = r.Content
	out.Reasoning = r.Text
	out.ReasoningDetails = r.Details
	for i, call := range m.Calls {
		sent := chatCall{ToolCall: openai.ToolCall{ID: call.ID, Type: openai.ToolTypeFunction,
			Function: openai.FunctionCall{Name: call.Name, Arguments: call.Arguments}}}
		if len(r.Calls) == len(m.Calls) && present(r.Calls[i]) {
			sent.Extra = r.Calls[i]
		}
		out.Calls = append(out.Calls, sent)
	}
}

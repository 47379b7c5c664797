package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	openai "github.com/sashabaranov/go-openai"
)

// responses makes a call on the Responses wire. The provider is asked to store
// nothing, so the reasoning travels encrypted with the conversation.
func (c *Client) responses(ctx context.Context, p prompt) (reply, error) {
	req := openai.CreateResponseRequest{Model: c.cfg.Model, Input: responsesInput(p), Store: new(false)}
	if !p.noReasoning {
		req.Include = []openai.ResponseInclude{openai.ResponseIncludeReasoningEncryptedContent}
	}
	if !p.noCap {
		req.MaxOutputTokens = p.output
	}
	if !p.noCacheHints {
		req.PromptCacheKey = p.key
	}
	if p.effort != "" {
		req.Reasoning = &openai.ResponseReasoning{Effort: p.effort}
	}
	if p.JSON && !p.noJSON {
		req.Text = &openai.ResponseTextConfig{Format: &openai.ResponseTextFormat{Type: "json_object"}}
	}
	for _, t := range p.Tools {
		tool := openai.NewResponseFunctionTool(openai.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: t.Schema})
		tool.Parameters["strict"] = false // the default would make every argument required
		req.Tools = append(req.Tools, tool)
	}

	x := &exchange{client: c, api: Responses}
	stream, err := x.openAI().CreateResponseStream(ctx, req)
	if err != nil {
		return reply{}, err
	}
	defer stream.Close()
	var a responsesAnswer
	err = x.read(a.take)
	return a.got, err
}

type functionCall struct {
	Type      string `json:"type"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// responsesInput words a conversation as items. They carry no ids, which would
// refer to what the provider didn't store.
func responsesInput(p prompt) []any {
	var items []any
	for i, m := range p.Messages {
		switch m.Role {
		case RoleTool:
			items = append(items, openai.ResponseFunctionCallOutput{Type: "function_call_output", CallID: m.CallID, Output: responsesContent(m)})
		case RoleAssistant:
			for _, piece := range p.pieces(i) {
				switch {
				case piece.thought != nil:
					items = append(items, piece.thought)
				case piece.call != nil:
					items = append(items, functionCall{Type: "function_call", CallID: piece.call.ID, Name: piece.call.Name, Arguments: piece.call.Arguments})
				default:
					items = append(items, openai.ResponseInputMessage{Type: "message", Role: string(m.Role), Content: piece.text, Phase: p.thinking[i].Phase})
				}
			}
		default:
			items = append(items, openai.ResponseInputMessage{Type: "message", Role: string(m.Role), Content: responsesContent(m)})
		}
	}
	return items
}

// responsesContent returns a string, or a list of parts if there are images.
func responsesContent(m Message) any {
	if len(m.Images) == 0 {
		return m.Content
	}
	parts := []any{openai.ResponseInputText{Type: "input_text", Text: m.Content}}
	for _, image := range m.Images {
		parts = append(parts, openai.ResponseInputImage{Type: "input_image", Detail: "auto", ImageURL: image.dataURL()})
	}
	return parts
}

// response is the part of a response that is used.
type response struct {
	Status     openai.ResponseStatus
	Error      json.RawMessage
	Incomplete openai.ResponseIncompleteDetails `json:"incomplete_details"`
	Output     []outputItem
	Usage      struct {
		Input   float64      `json:"input_tokens"`
		Output  float64      `json:"output_tokens"`
		Details cacheDetails `json:"input_tokens_details"`
	}
}

type outputItem struct {
	Type, Name, Phase string
	CallID            string `json:"call_id"`
	Arguments         text
	Content           []openai.ResponseOutputContent
	Summary           []openai.ResponseSummaryPart
	Encrypted         string `json:"encrypted_content"`
}

type reasoningItem struct {
	Type      string                         `json:"type"`
	Summary   []openai.ResponseSummaryPart   `json:"summary"`
	Content   []openai.ResponseOutputContent `json:"content,omitempty"`
	Encrypted string                         `json:"encrypted_content,omitempty"`
}

// responsesAnswer reads a stream, whose last event holds the whole response.
type responsesAnswer struct {
	got reply
	// items stand in for an output that the last event leaves empty.
	items []outputItem
}

func (a *responsesAnswer) take(data []byte) (done bool, err error) {
	var e struct {
		Type     openai.ResponseStreamEventType
		Item     outputItem
		Response response
	}
	if err := json.Unmarshal(data, &e); err != nil {
		return true, notAnswer(err)
	}
	switch e.Type {
	case "": // the server didn't stream
		if err := json.Unmarshal(data, &e.Response); err != nil {
			return true, notAnswer(err)
		}
		return true, a.end(e.Response)
	case openai.ResponseStreamEventCompleted, openai.ResponseStreamEventIncomplete, openai.ResponseStreamEventFailed:
		return true, a.end(e.Response)
	case openai.ResponseStreamEventOutputItemAdded:
		a.got.begun = true
	case openai.ResponseStreamEventOutputItemDone:
		a.items = append(a.items, e.Item)
	}
	return false, nil
}

func (a *responsesAnswer) end(r response) error {
	got, u := &a.got, r.Usage
	got.tokens = Tokens{Input: int64(u.Input), Output: int64(u.Output), Cached: int64(u.Details.Cached), CacheWrite: int64(u.Details.Written)}
	switch {
	case present(r.Error):
		return newRefusal(http.StatusOK, nil, r.Error)
	case r.Status == openai.ResponseStatusCompleted:
		got.stop = openai.FinishReasonStop
	case r.Incomplete.Reason == "content_filter":
		got.stop = openai.FinishReasonContentFilter
	case r.Status == openai.ResponseStatusIncomplete:
		got.stop = openai.FinishReasonLength
	}
	got.begun = true
	if len(r.Output) == 0 {
		r.Output = a.items
	}
	for _, item := range r.Output {
		switch item.Type {
		case "message":
			got.thinking.Phase = item.Phase
			for _, part := range item.Content {
				got.Content += cmp.Or(part.Text, part.Refusal)
			}
		case "function_call":
			got.Calls = append(got.Calls, Call{ID: item.CallID, Name: item.Name, Arguments: string(item.Arguments)})
		case "reasoning":
			if item.Encrypted != "" || len(item.Content) > 0 {
				summary := append([]openai.ResponseSummaryPart{}, item.Summary...) // required, even if empty
				got.think(encode(reasoningItem{Type: item.Type, Summary: summary, Content: item.Content, Encrypted: item.Encrypted}))
			}
		}
	}
	return nil
}

package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	anthropic "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	openai "github.com/sashabaranov/go-openai"
)

// stopOverflow is why a reply ends that filled the context.
const stopOverflow = openai.FinishReason(anthropic.StopReasonModelContextWindowExceeded)

// messages makes a call on the Messages wire.
func (c *Client) messages(ctx context.Context, p prompt) (reply, error) {
	req := anthropic.MessageNewParams{Model: c.cfg.Model, MaxTokens: int64(p.output)}
	req.System, req.Messages = turns(p)
	switch p.effort {
	case "":
	case effortNone:
		req.Thinking.OfDisabled = new(anthropic.NewThinkingConfigDisabledParam())
	default:
		req.OutputConfig.Effort = anthropic.OutputConfigEffort(p.effort)
	}
	for _, t := range p.Tools {
		tool := anthropic.ToolParam{Name: t.Name, InputSchema: param.Override[anthropic.ToolInputSchemaParam](t.Schema)}
		if t.Description != "" {
			tool.Description = anthropic.String(t.Description)
		}
		req.Tools = append(req.Tools, anthropic.ToolUnionParam{OfTool: &tool})
	}

	// The SDK's Client would take a key and an address from the environment. Its
	// service alone takes nothing.
	x := &exchange{client: c, api: Messages}
	service := anthropic.NewMessageService(option.WithBaseURL(c.cfg.BaseURL), option.WithHTTPClient(x), option.WithMaxRetries(0), option.WithoutOpenTelemetry())
	stream := service.NewStreaming(ctx, req)
	defer stream.Close()
	if err := stream.Err(); err != nil {
		return reply{}, err
	}
	var a messagesAnswer
	err := x.read(a.take)
	return a.reply(), err
}

// turns words a conversation. All that comes between two replies is one turn.
func turns(p prompt) (system []anthropic.TextBlockParam, all []anthropic.MessageParam) {
	breakpoints := p.breakpoints()
	ids := callIDs{sent: map[string]string{}, taken: map[string]bool{}}
	for i, m := range p.Messages {
		var blocks []anthropic.ContentBlockParamUnion
		switch m.Role {
		case RoleAssistant:
			blocks = replyBlocks(p.pieces(i), ids)
		case RoleTool:
			result := anthropic.NewToolResultBlock(ids.sent[m.CallID], m.Content, false)
			for _, image := range imageBlocks(m.Images) {
				result.OfToolResult.Content = append(result.OfToolResult.Content, anthropic.ToolResultBlockParamContentUnion{OfImage: image.OfImage})
			}
			blocks = append(blocks, result)
		default:
			blocks = append(blocks, anthropic.NewTextBlock(m.Content))
			blocks = append(blocks, imageBlocks(m.Images)...)
		}
		if m.Role != RoleAssistant && slices.Contains(breakpoints, i) {
			*blocks[len(blocks)-1].GetCacheControl() = anthropic.NewCacheControlEphemeralParam()
		}
		var last anthropic.MessageParam
		if len(all) > 0 {
			last = all[len(all)-1]
		}
		switch {
		case m.Role == RoleSystem && len(all) == 0:
			system = append(system, *blocks[0].OfText)
		case m.Role == RoleAssistant:
			all = append(all, anthropic.NewAssistantMessage(blocks...))
		case last.OfUser != nil:
			last.OfUser.Content = append(last.OfUser.Content, blocks...)
		default:
			all = append(all, anthropic.NewUserMessage(blocks...))
		}
	}
	return system, all
}

func imageBlocks(images []Image) []anthropic.ContentBlockParamUnion {
	var blocks []anthropic.ContentBlockParamUnion
	for _, image := range images {
		blocks = append(blocks, anthropic.NewImageBlockBase64(image.MediaType, image.base64()))
	}
	return blocks
}

func replyBlocks(pieces []piece, ids callIDs) []anthropic.ContentBlockParamUnion {
	var blocks []anthropic.ContentBlockParamUnion
	for _, piece := range pieces {
		switch {
		case piece.thought != nil:
			blocks = append(blocks, anthropic.ContentBlockParamUnion{OfThinking: new(param.Override[anthropic.ThinkingBlockParam](piece.thought))})
		case piece.call != nil:
			input := piece.call.Arguments
			if !strings.HasPrefix(input, "{") { // another model's, which this wire would refuse
				input = "{}"
			}
			blocks = append(blocks, anthropic.NewToolUseBlock(ids.add(piece.call.ID), json.RawMessage(input), piece.call.Name))
		default:
			blocks = append(blocks, anthropic.NewTextBlock(piece.text))
		}
	}
	return blocks
}

// callIDs renames the calls of other models, whose ids may repeat or hold
// characters that this wire refuses.
type callIDs struct {
	sent  map[string]string
	taken map[string]bool
}

var notInID = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

func (c callIDs) add(id string) string {
	name := notInID.ReplaceAllString(id, "_")
	for c.taken[name] {
		name = fmt.Sprintf("%s_%d", name, len(c.taken))
	}
	c.sent[id] = name
	c.taken[name] = true
	return name
}

// messagesAnswer puts a message together. The SDK's Accumulate would turn
// arguments that were cut off into an empty object.
type messagesAnswer struct {
	begun, ended bool
	blocks       []*growingBlock
	usage        anthropic.Usage
	stop         anthropic.StopReason
}

type growingBlock struct {
	start     anthropic.ContentBlockUnion
	text      strings.Builder // its text, thinking or arguments
	signature string
}

func (a *messagesAnswer) take(data []byte) (done bool, err error) {
	var e struct {
		Type    string
		Index   int
		Message anthropic.Message
		Block   anthropic.ContentBlockUnion `json:"content_block"`
		Delta   anthropic.MessageStreamEventUnionDelta
		Usage   anthropic.Usage
	}
	if err := json.Unmarshal(data, &e); err != nil {
		return true, notAnswer(err)
	}
	switch e.Type {
	case "message": // the server didn't stream
		if err := json.Unmarshal(data, &e.Message); err != nil {
			return true, notAnswer(err)
		}
		a.start(e.Message)
		a.ended = true
	case "message_start":
		a.start(e.Message)
		a.usage.OutputTokens = 0 // it is known only at the end
	case "content_block_start":
		a.blocks = append(a.blocks, &growingBlock{start: e.Block})
	case "content_block_delta":
		if e.Index < 0 || e.Index >= len(a.blocks) {
			return true, notAnswer(fmt.Errorf("block %d was never started", e.Index))
		}
		a.blocks[e.Index].text.WriteString(e.Delta.Text + e.Delta.Thinking + e.Delta.PartialJSON)
		a.blocks[e.Index].signature += e.Delta.Signature
	case "message_delta": // its counts are totals, and those that it leaves out stand
		a.stop = e.Delta.StopReason
		a.usage.InputTokens = cmp.Or(e.Usage.InputTokens, a.usage.InputTokens)
		a.usage.CacheReadInputTokens = cmp.Or(e.Usage.CacheReadInputTokens, a.usage.CacheReadInputTokens)
		a.usage.CacheCreationInputTokens = cmp.Or(e.Usage.CacheCreationInputTokens, a.usage.CacheCreationInputTokens)
		a.usage.OutputTokens = e.Usage.OutputTokens
	case "message_stop":
		a.ended = true
	}
	return a.ended, nil
}

func (a *messagesAnswer) start(m anthropic.Message) {
	a.begun = true
	a.usage = m.Usage
	a.stop = m.StopReason
	for _, block := range m.Content {
		a.blocks = append(a.blocks, &growingBlock{start: block})
	}
}

func (a *messagesAnswer) reply() reply {
	u := a.usage
	r := reply{begun: a.begun, tokens: Tokens{
		Input:  u.InputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens,
		Cached: u.CacheReadInputTokens, CacheWrite: u.CacheCreationInputTokens, Output: u.OutputTokens,
	}}
	for _, b := range a.blocks {
		switch b.start.Type {
		case "text":
			r.Content += b.start.Text + b.text.String()
		case "thinking":
			r.think(encode(anthropic.NewThinkingBlock(b.start.Signature+b.signature, b.start.Thinking+b.text.String())))
		case "redacted_thinking":
			r.think(encode(anthropic.NewRedactedThinkingBlock(b.start.Data)))
		case "tool_use":
			r.Calls = append(r.Calls, Call{ID: b.start.ID, Name: b.start.Name, Arguments: cmp.Or(b.text.String(), string(b.start.Input))})
		}
	}
	switch {
	case !a.ended:
	case a.stop == anthropic.StopReasonMaxTokens:
		r.stop = openai.FinishReasonLength
	case a.stop == anthropic.StopReasonRefusal:
		r.stop = openai.FinishReasonContentFilter
	default:
		r.stop = cmp.Or(openai.FinishReason(a.stop), openai.FinishReasonStop)
	}
	return r
}

package acp

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/superagent/superagent/eval/llm"
)

// wires are the APIs that the gateway serves, by path.
var wires = map[string]llm.API{"/v1/chat/completions": llm.Chat, "/v1/responses": llm.Responses, "/v1/messages": llm.Messages}

// countPath is where an agent asks for the size of a call on the Messages wire.
const countPath = "/v1/messages/count_tokens"

// confine rewrites a model call so that it goes to the one model at its usual
// price, reports its usage, and has the service do nothing but answer.
func confine(body []byte, api llm.API, m llm.Config) ([]byte, error) {
	fields, err := object(body)
	if err != nil {
		return nil, err
	}
	if err := checkLinks(body, 0); err != nil {
		return nil, err
	}
	for name, value := range fields {
		switch name {
		case "previous_response_id", "conversation", "prompt", "container":
			if string(value) != "null" {
				return nil, fmt.Errorf("%s refers to what the account has stored", name)
			}
		case "models", "fallbacks", "speed", "service_tier", "plugins", "mcp_servers", "web_search_options", "background", "stream_options":
			delete(fields, name)
		}
	}
	fields["model"], _ = json.Marshal(m.Model) // a string always encodes
	if api == llm.Chat {
		if limit := fields["max_tokens"]; limit != nil && strings.HasPrefix(m.BaseURL, "https://api.openai.com/") {
			// Its reasoning models refuse the name that all other services take.
			fields["max_completion_tokens"] = limit
			delete(fields, "max_tokens")
		}
		if string(fields["stream"]) == "true" {
			fields["stream_options"] = json.RawMessage(`{"include_usage":true}`)
		}
	}
	if raw := fields["tools"]; raw != nil {
		var tools []json.RawMessage
		if json.Unmarshal(raw, &tools) != nil {
			return nil, errors.New("tools is not a list")
		}
		tools = slices.DeleteFunc(tools, func(tool json.RawMessage) bool { return hosted(tool, api) })
		fields["tools"], _ = json.Marshal(tools) // they were just decoded
		if len(tools) == 0 {
			delete(fields, "tools")
		}
	}
	return json.Marshal(fields)
}

// passedOn returns those of an agent's headers that say how its call is to be read.
func passedOn(h http.Header) http.Header {
	kept := http.Header{}
	for _, name := range []string{"Anthropic-Beta", "Anthropic-Version"} {
		for _, value := range h.Values(name) {
			kept.Add(name, value)
		}
	}
	return kept
}

// object decodes a JSON object. It refuses keys that a service could read as
// another spelling of one that the gateway sets.
func object(data []byte) (map[string]json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil || fields == nil {
		return nil, errors.New("the body is not a JSON object")
	}
	for name := range fields {
		if name != strings.ToLower(strings.ToUpper(name)) {
			return nil, fmt.Errorf("the key %.40q is not in lower case", name)
		}
	}
	return fields, nil
}

// hosted reports whether the service would run a tool itself, such as a web
// search, which would be a way around the sandbox's network rules.
func hosted(tool json.RawMessage, api llm.API) bool {
	fields, err := object(tool)
	own := []string{`"function"`, `"custom"`, `"namespace"`, `"local_shell"`, `"tool_search"`}
	if api == llm.Messages {
		own = []string{"", `"custom"`}
	}
	return err != nil || !slices.Contains(own, string(fields["type"]))
}

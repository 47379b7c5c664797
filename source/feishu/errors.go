package feishu

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/auth"
)

// The refusals that callers branch on. See [Code].
const (
	CodeNotInChat = 230002 // the bot is not a member of the chat
	CodeRecalled  = 230011 // the message was recalled
	CodeNoTopics  = 230071 // the chat doesn't allow replies in topics
	CodeDeleted   = 230110 // the message was deleted
)

const (
	codeBotOff         = 230006
	codeChatThrottled  = 230020
	codeNoChatScope    = 230027
	codeSending        = 230049 // an earlier attempt with this uuid is under way
	codeInvisible      = 230050
	codeTopicInvisible = 230073
	codeDissolved      = 232009
	codeThrottled      = 99991400
	codeMonthlyQuota   = 99991403
	codeNoToken        = 99991661
	codeBadToken       = 99991663
	codeNoScope        = 99991672
	codeDocForbidden   = 1770032
	codeWikiForbidden  = 131006
)

const (
	fixCredentials = "Check the app id and secret under Credentials & Basic Info in the developer console, and that the base URL is Feishu's or Lark's, whichever holds the app."
	fixBot         = "Add the Bot feature to the app in the developer console, and publish a version."
	fixScope       = "Grant the permission under Permissions & Scopes in the developer console, and publish a version. docs/feishu.md lists them."
	fixConnections = "Stop the other programs that connect as this app."
	fixShare       = "Add the app to the document as a reader, or paste the text."
)

var fixes = map[int]string{
	CodeNotInChat:     "Add the bot to the chat, and check the chat's id.",
	CodeRecalled:      "Nothing can be added to a recalled message.",
	codeBotOff:        fixBot,
	codeNoChatScope:   fixScope,
	codeNoScope:       fixScope,
	codeNoToken:       fixCredentials,
	codeBadToken:      fixCredentials,
	codeDocForbidden:  fixShare,
	codeWikiForbidden: fixShare,
}

// Error is a refusal by Feishu.
type Error struct {
	// Op is what was tried.
	Op string
	// Status is the HTTP status, and Code is Feishu's own, if it gave one.
	Status, Code int
	Message      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("feishu: %s: %s (code %d, HTTP %d)", e.Op, e.Message, e.Code, e.Status)
}

// Code returns Feishu's code for the refusal in err's chain, or zero.
func Code(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

// refusal returns the failure that an answer reports, if any.
func (c *Client) refusal(r request, resp *http.Response, body []byte, token string) error {
	var answer struct {
		Code int    `json:"code"`
		Msg  string `json:"msg"`
	}
	understood := json.Unmarshal(body, &answer) == nil
	if understood && answer.Code == 0 && resp.StatusCode == http.StatusOK {
		return nil
	}
	if token != "" {
		answer.Msg = strings.ReplaceAll(answer.Msg, token, "[token]")
	}
	e := &Error{Op: r.op, Status: resp.StatusCode, Code: answer.Code, Message: source.Clip(cmp.Or(c.redact(answer.Msg), "an unexpected answer"), 600)}
	seconds, _ := strconv.Atoi(resp.Header.Get("X-Ogw-Ratelimit-Reset"))
	pause := time.Duration(min(max(seconds, 1), 3600)) * time.Second
	switch {
	case e.Code == codeChatThrottled:
		return source.Temporary(e, pause)
	case e.Code == codeMonthlyQuota:
		return &source.Fault{Err: e, RetryAfter: time.Hour, Fix: "The tenant has used its calls for this month. Raise its plan, or wait for the next month."}
	case e.Code == codeThrottled, e.Status == http.StatusTooManyRequests:
		c.heldUntil.Store(time.Now().Add(pause).UnixNano())
		return source.Temporary(e, pause)
	case e.Status >= http.StatusInternalServerError, e.Status == http.StatusRequestTimeout, e.Code == codeSending, !understood && e.Status == http.StatusOK:
		return r.unclear(e)
	case token == "":
		return auth.Refused(e, fixCredentials)
	case e.Code == 0:
		return source.Permanent(e, "Check the base URL, and that any proxy on the way passes /open-apis/"+r.path+".")
	}
	return source.Permanent(e, cmp.Or(fixes[e.Code], "Look the code up in Feishu's list of server error codes."))
}

// unreachable reports a request that got no whole answer.
func (r request) unreachable(err error) error {
	err = fmt.Errorf("feishu: %s: %w", r.op, err)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return &source.Fault{Err: err, Fix: "Check the network and the base URL."}
	}
	return r.unclear(err)
}

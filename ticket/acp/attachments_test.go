package acp_test

import (
	"context"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/ticket"
)

// imageHost serves one image, and refuses any other link.
type imageHost struct{ *rig }

func (imageHost) Do(_ context.Context, a ticket.Action) (string, error) {
	if a.Download != "chat:1" {
		return "", ticket.Refuse("it has expired")
	}
	return base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\n")), nil
}

func TestAgentGetsAttachments(t *testing.T) {
	for trait, want := range map[string]string{"sighted": "block: image/png", "blind": "you have not seen it"} {
		t.Run(trait, func(t *testing.T) {
			r := newRig(t, trait)
			a := ticket.Assignment{
				Ticket: "T1", Turn: 1, Mandate: policy.Mandate{Request: `do:sh cat "$TMPDIR"/attachments/*/* > "$HOME/copy"` + "\n" + ready, Strength: policy.Explicit},
				Attachments: []attach.File{{Name: "../../my shot", Link: "chat:1"}, {Name: "old.log", Link: "chat:2"}},
			}
			r.succeeds(r.executor().Run(t.Context(), a, imageHost{r}))
			inOrder(t, r.read("log"), "/my_shot.png\n", `"old.log" (chat:2) is unread: it has expired`, want)
			if !strings.HasPrefix(r.read("copy"), "\x89PNG") {
				t.Errorf("a command read %q", r.read("copy"))
			}
		})
	}
}

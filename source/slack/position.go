package slack

import (
	"encoding/json"
	"strings"

	"github.com/superagent/superagent/source/internal/catchup"
)

// upgradePosition converts a position in its first stored form, which had one
// time for all chats but those that were behind. It leaves any other alone.
func upgradePosition(stored string) string {
	var old struct {
		Start, Since    ts
		Behind, Threads map[string]ts
	}
	if json.Unmarshal([]byte(stored), &old) != nil || !old.Start.valid() || !old.Since.valid() {
		return stored
	}
	p := catchup.Position{Start: catchup.Time{Time: old.Start.time()}, Listed: catchup.Time{Time: old.Since.time()}}
	for chat, read := range old.Behind {
		p.Mark(chat).Read.Time = read.time()
	}
	for id, last := range old.Threads {
		chat, _, _ := strings.Cut(id, "/")
		p.Mark(chat).Threads[id] = catchup.Time{Time: last.time()}
	}
	return p.String()
}

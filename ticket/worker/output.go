package worker

import (
	"fmt"
	"strings"
	"sync"
)

// gapRoom is the room that the line between a head and a tail needs.
const gapRoom = 48

// ends divides limit bytes between the start of a text and its end, which is
// where errors usually are.
func ends(limit int) (head, tail int) {
	limit = max(limit-gapRoom, 0)
	return limit / 3, limit - limit/3
}

func join(head, tail string, omitted int64) string {
	if omitted > 0 {
		head += fmt.Sprintf("\n[… %d bytes left out …]\n", omitted)
	}
	return strings.ToValidUTF8(head+tail, "\uFFFD")
}

// shorten cuts the middle out of a text that is over limit bytes.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := ends(limit)
	return join(text[:head], text[len(text)-tail:], int64(len(text)-head-tail))
}

// output holds the start and the end of what a command has written since it
// was last taken, in bounded memory. It is safe for concurrent use.
type output struct {
	limit int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += int64(len(p))
	head, tail := ends(o.limit)
	n := min(head-len(o.head), len(p))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, p[max(n, len(p)-tail):]...)
	if len(o.tail) > 2*tail { // rarely, so that copying stays linear
		o.tail = o.tail[:copy(o.tail, o.tail[len(o.tail)-tail:])]
	}
	return len(p), nil
}

// text returns what is held, and forgets it if take is set.
func (o *output) text(take bool) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, n := ends(o.limit)
	tail := o.tail[max(len(o.tail)-n, 0):]
	text := join(string(o.head), string(tail), o.total-int64(len(o.head)+len(tail)))
	if take {
		o.head, o.tail, o.total = nil, nil, 0
	}
	return text
}

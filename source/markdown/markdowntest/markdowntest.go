// Package markdowntest checks that a function which reads text stays within its
// bounds, on texts that are built to cost more than their size.
package markdowntest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The bounds for a text of Size characters, which is GitHub's limit.
const (
	Size      = 65_536
	MaxMemory = 50 << 20
	MaxTime   = time.Second
)

// shape is a text of two runs: head, then first repeated to share 256ths of the
// size, then middle, then second repeated to the end. Each "%" in a repeated
// part becomes the count of its repetitions so far.
type shape struct {
	head, first, middle, second string
	share                       uint8
}

func (s shape) text() string {
	var b strings.Builder
	fill := func(unit string, size int) {
		for n := 0; unit != "" && b.Len() < size; n++ {
			b.WriteString(strings.ReplaceAll(unit, "%", strconv.Itoa(n)))
		}
	}
	b.WriteString(s.head)
	fill(s.first, Size*int(s.share)/256)
	b.WriteString(s.middle)
	fill(s.second, Size)
	return b.String()[:min(b.Len(), Size)]
}

func shapes() []shape {
	list := []shape{
		{head: strings.Repeat("|a", 1200) + "\n" + strings.Repeat("|-", 1200) + "\n", second: "a\n"},
		{head: "|a|b|c|d|\n|-|-|-|-|\n", second: "|1|2|3|4|\n"},
		{head: "a|b\n-|-\n", second: "`\\|`|b\n"},
		{first: "- ", share: 1, middle: "a", second: "\n"},
		{head: strings.Repeat("- ", 45) + "a", second: "\n"},
		{head: strings.Repeat(">", 90), second: "a\n"},
		{first: "- ", share: 255, middle: "a"},
		{head: "[a]: https://a.example/", first: "\"", share: 128, middle: "\n\n", second: "[a] "},
		{first: "[^%]: a\n", share: 128, middle: "\n", second: "[^z]"},
		{head: "[^a]: a\n\n", second: "[^a]"},
		{first: "\\``", share: 64, second: "a\n"},
		{first: "[", share: 3, middle: strings.Repeat("`a` ", 12_000) + "[a](b)", second: "]"},
		{first: "![", share: 100, second: "](a)"},
		{first: "*a ", share: 128, second: "a_ "},
		{first: "*a ", share: 128, second: "a* "},
		{head: "*a", first: "`a` ", share: 128, second: "[a](b)"},
		{first: "fix", share: 255, middle: "/a#1"},
		{first: "fix-", share: 255, middle: "/a#1"},
	}
	for _, unit := range []string{
		"a\n", "a\n\n", "-\n", "#\n", ">", "[", "[a]\n", "[a](", "[a](<", "[a]( <a ", "[%]: a\n", "a_", "*a", "`a``",
		"<", "<!--", "<a b='", "<b>", "<@U%>", "@a ", "&", "\"", "www.a_", "http://a.b ", "fixes #1 ",
	} {
		list = append(list, shape{second: unit})
	}
	return list
}

// mixed returns shapes that nobody thought of. They are the same in every run.
func mixed(n int) []shape {
	pieces := []string{"\n", "\n\n", " ", "\t", "> ", "- ", "1. ", "#", "`", "```", "\\", "|", "\n-|-\n", "*", "_", "~", "a", "%",
		"@", "<", ">", "<a ", "<!--", "!", "[", "]", "](", "(", ")", "]: ", "[^", "\"", "&", "http://", "fix", "中"}
	random := rand.New(rand.NewPCG(34, 34))
	part := func() string {
		var b strings.Builder
		for range 1 + random.IntN(4) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	list := make([]shape, n)
	for i := range list {
		list[i] = shape{head: part(), first: part(), middle: part(), second: part(), share: uint8(random.IntN(256))}
	}
	return list
}

// Fuzz fails if read allocates more than [MaxMemory] for a text. Under -fuzz it
// also fails past [MaxTime] on the processor. The seeds are the shapes that are
// known to be costly, and a few mixed ones.
func Fuzz(f *testing.F, read func(text string)) {
	if raceDetector {
		f.Skip("the race detector makes sync.Pool drop values, so allocations mean nothing; make test runs this without it")
	}
	for _, s := range append(shapes(), mixed(8)...) {
		f.Add(s.head, s.first, s.middle, s.second, s.share)
	}
	timed := flag.Lookup("test.fuzz").Value.String() != ""
	f.Fuzz(func(t *testing.T, head, first, middle, second string, share uint8) {
		text := shape{head: head, first: first, middle: middle, second: second, share: share}.text()
		memory, took := Cost(func() { read(text) })
		cost := fmt.Sprintf("%d MB and %v for %.20q, %.20q, %.20q, %.20q", memory>>20, took, head, first, middle, second)
		if memory > MaxMemory || timed && took > MaxTime {
			t.Fatal(cost)
		}
		t.Log(cost)
	})
}

// Cost returns the bytes that the process allocates while f runs, freed or not,
// and its time on the processor.
func Cost(f func()) (memory uint64, took time.Duration) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := processorTime()
	f()
	took = processorTime() - start
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc, took
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

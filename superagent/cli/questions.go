package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/integration"
)

// interview asks one question at a time.
type interview struct {
	cmd *cobra.Command
	in  *bufio.Scanner
	out io.Writer
	// brief takes each suggestion without asking, and mute asks nothing at all.
	brief, mute bool
	// piped reports that no terminal echoes the answers, and so ends their lines.
	piped bool
}

// maxTries is how many bad answers end the interview, so that a script can't loop.
const maxTries = 5

// ask returns once q.Take has accepted an answer. given is the flag's.
func (v *interview) ask(ctx context.Context, q integration.Question, given string) error {
	subject, fix := "--"+q.Flag, "Answer it, or pass --"+q.Flag+"."
	if q.Flag == "" {
		subject, fix = fmt.Sprintf("an answer to %q", q.Text), "Answer it."
	}
	if given != "" || v.brief && q.Suggestion != "" {
		if err := q.Take(cmp.Or(given, q.Suggestion)); err != nil {
			return fmt.Errorf("%s: %s", subject, advice(err))
		}
		return nil
	}
	unanswered := func(why string) error {
		return source.Permanent(fmt.Errorf("%s, so nothing was written", why), fix)
	}
	if v.mute {
		return misused(v.cmd, fmt.Errorf("%s is needed, so nothing was written", subject))
	}
	for i, choice := range q.Choices {
		fmt.Fprintf(v.out, "  %d. %s\n", i+1, oneLine(choice, maxDetail))
	}
	prompt := q.Text
	if q.Suggestion != "" {
		prompt += " [" + oneLine(q.Suggestion, maxDetail) + "]"
	}
	for range maxTries {
		fmt.Fprint(v.out, prompt+" ")
		answer, err := v.line(ctx)
		if err != nil || v.piped {
			fmt.Fprintln(v.out)
		}
		if errors.Is(err, io.EOF) {
			return unanswered("the input ended at that question")
		} else if err != nil {
			return fmt.Errorf("nothing was written: %w", err)
		}
		if answer = cmp.Or(answer, q.Suggestion); answer == "" {
			fmt.Fprintln(v.out, "  This one needs an answer.")
		} else if err := q.Take(answer); err != nil {
			fmt.Fprintf(v.out, "  That won't do: %s.\n", strings.TrimSuffix(advice(err), "."))
		} else {
			return nil
		}
	}
	return unanswered("that question got no usable answer")
}

// line reads one answer. A read can't be interrupted, so if ctx ends first, it
// is left to end with the input or the process.
func (v *interview) line(ctx context.Context) (string, error) {
	scanned := make(chan bool, 1)
	go func() { scanned <- v.in.Scan() }()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case ok := <-scanned:
		if !ok {
			return "", cmp.Or(v.in.Err(), io.EOF)
		}
		return strings.TrimSpace(source.Visible(v.in.Text())), nil
	}
}

// advice says what is wrong with an answer, without the line of a file that
// nobody has seen.
func advice(err error) string {
	if e, ok := errors.AsType[*config.Error](err); ok {
		return oneLine(e.Problem+". "+e.Fix, maxCell)
	}
	return oneLine(source.Explain(err), maxCell)
}

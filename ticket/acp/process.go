package acp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket/internal/suffix"
	"github.com/superagent/superagent/ticket/workspace"
)

const (
	// maxMessage bounds one message from the agent, and maxTail what is kept of
	// its other output, in bytes.
	maxMessage = 32 << 20
	maxTail    = 1200
	// exitGrace is how long an agent that has hung up may take to exit.
	exitGrace = 5 * time.Second
)

// process is a running agent, and the connection to it.
type process struct {
	name    string
	child   *workspace.Process
	conn    *sdk.Connection
	output  suffix.Buffer
	readers sync.WaitGroup
	// unreadable is why its output couldn't be read. It is set before conn ends.
	unreadable error
}

// startProcess starts an agent. update gets each of its session updates, in order.
func startProcess(ctx context.Context, ws *workspace.Workspace, name string, c workspace.Command, update func(sdk.SessionUpdate)) (*process, error) {
	p := &process{name: name, output: suffix.Buffer{Limit: maxTail}}
	stdin, toAgent := io.Pipe()
	fromAgent, stdout := io.Pipe()
	toConn, sorted := io.Pipe()
	c.Stdin, c.Stdout, c.Stderr = stdin, stdout, &p.output
	var err error
	if p.child, err = ws.Start(ctx, c); err != nil {
		return nil, err
	}
	p.conn = sdk.NewConnection(answer, toAgent, toConn)
	p.conn.SetLogger(slog.New(slog.DiscardHandler))
	p.readers.Go(func() {
		<-p.child.Done()
		stdin.Close()
		stdout.Close()
	})
	p.readers.Go(func() {
		<-p.conn.Done()
		toConn.Close()
	})
	p.readers.Go(func() {
		if p.unreadable = p.sort(fromAgent, sorted, update); p.unreadable != nil {
			p.child.Kill()
		}
		sorted.Close()
	})
	return p, nil
}

// sort handles session updates itself and passes other messages to conn. The
// SDK would queue updates, and hang up on a burst such as a long session's
// replay; here the agent waits instead.
func (p *process) sort(from io.ReadCloser, conn io.Writer, update func(sdk.SessionUpdate)) error {
	defer from.Close()
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		var message struct {
			ID, Params json.RawMessage
			Method     string
		}
		switch line := lines.Bytes(); {
		case json.Unmarshal(line, &message) != nil:
			fmt.Fprintf(&p.output, "%s\n", line)
		case message.Method == sdk.ClientMethodSessionUpdate:
			var n sdk.SessionNotification
			if json.Unmarshal(message.Params, &n) == nil { // else it is of a kind that is newer than the SDK
				update(n.Update)
			}
		case message.ID != nil:
			if _, err := fmt.Fprintf(conn, "%s\n", line); err != nil {
				return bufio.ErrTooLong // nothing else makes the SDK stop reading
			}
		}
	}
	return lines.Err()
}

// answer grants every permission, since the sandbox is the boundary. It serves
// nothing else: files and terminals would be the host's.
func answer(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var req sdk.RequestPermissionRequest
	if err := json.Unmarshal(params, &req); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	for _, kind := range []sdk.PermissionOptionKind{sdk.PermissionOptionKindAllowOnce, sdk.PermissionOptionKindAllowAlways} {
		for _, option := range req.Options {
			if option.Kind == kind {
				return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeSelected(option.OptionId)}, nil
			}
		}
	}
	return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeCancelled()}, nil
}

// call makes one request. If the agent has gone, the error says how it ended.
func call[T any](ctx context.Context, p *process, method string, params any) (T, error) {
	result, err := sdk.SendRequest[T](p.conn, ctx, method, params)
	if err == nil {
		return result, nil
	}
	select {
	case <-p.conn.Done():
		err = p.ending()
	case <-p.child.Done():
		err = p.ending()
	default:
		if refused, ok := errors.AsType[*sdk.RequestError](err); ok {
			err = errors.New(source.Clip(strings.TrimSpace(refused.Message+" "+string(refused.Data)), 500))
		}
	}
	return result, agentFault{fmt.Errorf("%s: %w", method, err)}
}

func (p *process) ending() error {
	select {
	case <-p.child.Done():
	case <-time.After(exitGrace):
		return errors.New("it broke off the connection")
	}
	<-p.conn.Done()
	if errors.Is(p.unreadable, bufio.ErrTooLong) {
		return errors.New("it sent a message that is too large")
	}
	if err := p.child.Wait(); err != nil {
		return fmt.Errorf("it ended: %w", err)
	}
	return errors.New("it ended")
}

// stop ends the agent and all that it started. No update follows.
func (p *process) stop() {
	p.child.Kill()
	p.readers.Wait()
}

// explain adds the agent's name and last words to an error.
func (p *process) explain(err error) error {
	if words := plain(&p.output); words != "" {
		return fmt.Errorf("agent %s: %w; its last output:\n%s", p.name, err, words)
	}
	return fmt.Errorf("agent %s: %w", p.name, err)
}

// plain returns kept output as text.
func plain(b *suffix.Buffer) string { return strings.TrimSpace(strings.ToValidUTF8(b.String(), "")) }

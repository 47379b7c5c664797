package acp

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superagent/superagent/ticket/workspace"
)

// The bridge carries MCP for an agent that can only start a command. It is made
// of named pipes, and all of its scripts run in the workspace: so the host opens
// no path that the agent chose, and the sandbox needs no program of ours.
const (
	shell = "/bin/sh"
	// dial makes a pair of pipes, and names their folder on the pipe $0.
	dial = `d=$(mktemp -d "$0.XXXXXX") && mkfifo "$d/up" "$d/down" && echo "$d" >"$0" || exit; cat "$d/down" & exec cat >"$d/up"`
	// listen prints those names. Since it could also write, the pipe never ends.
	listen = `exec cat <>"$0"`
	// accept is the host's end of the pair in the folder $0.
	accept = `exec 3<&0; cat <&3 >"$0/down" & exec cat "$0/up"`

	maxConnections = 8
)

// openBridge serves the host's tools until the run ends. It returns the shell's
// arguments for connecting.
func (r *run) openBridge() ([]string, error) {
	pipe := filepath.Join(r.ws.Layout().Tmp, "mcp-"+rand.Text())
	if _, err := r.command("mkfifo", "-m", "600", pipe); err != nil {
		return nil, err
	}
	r.script(listen, pipe, func(names io.ReadCloser, _ io.WriteCloser) {
		slots := make(chan struct{}, maxConnections)
		for lines := bufio.NewScanner(names); lines.Scan(); {
			select {
			case slots <- struct{}{}:
			case <-r.ctx.Done():
				return
			}
			r.script(accept, lines.Text(), func(from io.ReadCloser, to io.WriteCloser) {
				defer func() { <-slots }()
				if session, err := r.tools.Connect(r.ctx, &mcp.IOTransport{Reader: from, Writer: to}, nil); err == nil {
					_ = session.Wait() // however it ends, the agent may connect again
				}
			})
		}
	})
	return []string{"-c", dial, pipe}, nil
}

// script starts a shell script, and has talk deal with it in the background.
// Its streams end when it does, and it is killed when talk returns.
func (r *run) script(text, arg string, talk func(from io.ReadCloser, to io.WriteCloser)) {
	stdin, to := io.Pipe()
	from, stdout := io.Pipe()
	p, err := r.ws.Start(r.ctx, workspace.Command{Args: []string{shell, "-c", text, arg}, Stdin: stdin, Stdout: stdout})
	if err != nil {
		r.end(fmt.Errorf("serve the host's tools: %w", err))
		return
	}
	r.bridges.Go(func() {
		<-p.Done()
		stdin.Close()
		stdout.Close()
	})
	r.bridges.Go(func() {
		talk(from, to)
		from.Close()
		p.Kill()
	})
}

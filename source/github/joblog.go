package github

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// logNoise is the timestamp that starts each line of a job's log, and colours.
var logNoise = regexp.MustCompile(`(?m)^\x{FEFF}?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[0-9;]*[A-Za-z]`)

// JobLog returns at most limit bytes from the end of an Actions job's log,
// without timestamps and colours. The storage host never sees the token.
func (c *Client) JobLog(ctx context.Context, repo Repo, job int64, limit int) (string, error) {
	end := &tailWriter{keep: 4*max(limit, 0) + 1024}
	if err := c.download(ctx, fmt.Sprintf("repos/%s/actions/jobs/%d/logs", repo, job), end); err != nil {
		return "", Classify(fmt.Sprintf("read the log of job %d in %s", job, repo), err)
	}
	return Tail(source.Visible(logNoise.ReplaceAllString(end.buffer.String(), "")), limit), nil
}

// download copies what an API path redirects to. go-github's own method for
// logs hides why a request was refused.
func (c *Client) download(ctx context.Context, path string, w io.Writer) error {
	req, err := c.rest.NewRequest(http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	api := http.Client{Transport: c.transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.Response.StatusCode != http.StatusMovedPermanently { // only a renamed repository is followed
			return http.ErrUseLastResponse
		}
		return forge.CheckRedirect(next, via)
	}}
	redirect, err := api.Do(req.WithContext(ctx))
	if err != nil {
		return err
	}
	defer redirect.Body.Close()
	link, err := redirect.Location()
	if err != nil {
		if refusal := gh.CheckResponse(redirect); refusal != nil {
			return refusal
		}
		return errors.New("GitHub gave no link to it")
	}
	if req, err = http.NewRequestWithContext(ctx, http.MethodGet, link.String(), nil); err != nil {
		return err
	}
	resp, err := (&http.Client{Transport: c.transport.next, Timeout: 4 * c.transport.timeout}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("its storage answered %s", resp.Status)
	}
	_, err = io.Copy(w, resp.Body)
	return err
}

// Tail returns at most the last limit bytes of s, in whole characters.
func Tail(s string, limit int) string {
	return strings.ToValidUTF8(s[max(0, len(s)-max(limit, 0)):], "")
}

// tailWriter keeps the last bytes written to it.
type tailWriter struct {
	keep   int
	buffer bytes.Buffer
}

func (t *tailWriter) Write(p []byte) (int, error) {
	t.buffer.Write(p)
	t.buffer.Next(max(0, t.buffer.Len()-t.keep))
	return len(p), nil
}

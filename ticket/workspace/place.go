package workspace

import (
	"context"
	"strings"

	"github.com/superagent/superagent/ticket"
)

// placeScript prints the temporary folder, then the common toolchains on the PATH.
const placeScript = `printf '%s\n' "$TMPDIR"
for program in go node npm pnpm yarn bun deno python3 pip uv poetry cargo java mvn gradle ruby bundle php composer \
	dotnet swift elixir gcc clang make cmake bazel rg jq curl chromium google-chrome firefox; do
	if command -v "$program" >/dev/null 2>&1; then echo "$program"; fi
done`

// describe returns the Place as commands find it. If it can't run one, no
// toolchain is named, and the worker's own first command shows why.
func (w *Workspace) describe(ctx context.Context) ticket.Place {
	place := ticket.Place{Dir: w.layout.Work, SetUp: w.setUpText, Readable: w.readablePlaces()}
	if limited, ok := w.runner.(NetworkLimiter); ok {
		place.Hosts = limited.Hosts()
	}
	var out strings.Builder
	if w.runToEnd(ctx, Command{Args: []string{shell, "-c", placeScript}, Stdout: &out}) == nil {
		tmp, programs, _ := strings.Cut(out.String(), "\n")
		place.Tmp = tmp
		place.Programs = strings.Fields(programs)
	}
	return place
}

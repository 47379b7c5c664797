package workspace_test

import (
	"strings"
	"testing"
)

func TestCase49GuidanceIsFoundWhereverItIsKept(t *testing.T) {
	for _, tt := range []struct{ name, script, instructions, template, others string }{
		{"only CLAUDE.md", `c CLAUDE.md rules; c .github/pull_request_template.md form`, "CLAUDE.md", ".github/pull_request_template.md", ""},
		{"AGENTS.md first", `c CLAUDE.md no; c AGENTS.md rules; c PULL_REQUEST_TEMPLATE form; c docs/pull_request_template.md no`, "AGENTS.md", "PULL_REQUEST_TEMPLATE", ""},
		{"empty and dangling", `ln -s gone CLAUDE.md; git add .; c AGENTS.md '<!-- no -->'; c .github/copilot-instructions.md rules; c Docs/Pull_Request_Template.TXT form`,
			".github/copilot-instructions.md", "Docs/Pull_Request_Template.TXT", ""},
		{"one template in the folder", `c claude.md rules; c .github/PULL_REQUEST_TEMPLATE/any.md form`, "claude.md", ".github/PULL_REQUEST_TEMPLATE/any.md", ""},
		{"named only", `c .github/PULL_REQUEST_TEMPLATE/a.md no; c .github/PULL_REQUEST_TEMPLATE/b.md no; c docs/CONTRIBUTING.rst no; c api/v1/CLAUDE.md no
			c web/AGENTS.md no; c web/CLAUDE.md no; c vendor/x/AGENTS.md no; c .github/instructions/go.instructions.md no; c web/subagents.md no`, "", "",
			"docs/CONTRIBUTING.rst .github/PULL_REQUEST_TEMPLATE/a.md .github/PULL_REQUEST_TEMPLATE/b.md web/AGENTS.md api/v1/CLAUDE.md .github/instructions/go.instructions.md"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorld(t)
			w.publish(tt.script)
			g := must(w.mirror.Snapshot(t.Context(), kiln, "HEAD"))(t).Guidance
			equal(t, g.Instructions.Path, tt.instructions)
			equal(t, g.Instructions.Text == "rules", tt.instructions != "")
			equal(t, g.Template.Path, tt.template)
			equal(t, g.Template.Text == "form", tt.template != "")
			equal(t, strings.Join(g.Others, " "), tt.others)
		})
	}
}

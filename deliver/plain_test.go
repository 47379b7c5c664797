package deliver_test

import (
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver"
)

func TestAnnouncementsAsModelsWriteThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"": {
			"Login now accepts ed25519 keys.", "The button is #1a2b3c4d now.", "Order 1234567 loads.",
			"After 3 failed logins the account locks.", "The API returns 404 for missing tests.", "Fixed issue 42 and added tests.",
			"Fixes #42 with a test.", "It runs on Python 3.12 and tests pass.", "Dates follow the RFC 3339 spec.", "The A/B test 2 banner is gone.",
			"It supports React/Node.js projects, and three.js.", "The `/api/users` endpoint is fast.", "GET /orders/open no longer times out.",
			"Mail goes to ana@kiln.cc now.", "It runs at 9 a.m. in CI/CD.",
			"修复了 2 个问题并补充了测试。", "超时从 30 秒改为 60 秒，测试通过。", "测试发现 3 个问题，均已修复。", "接口/api/users不再超时。", "补了一个测试。",
		},
		"a commit hash": {"提交3fa9c21已修复", "Fixed in commit 1234567.", "Fixed in commit `3FA9C21`."},
		"a code block":  {"Fixed:\r\n\r\n    x++", "Fixed:\n\n\tx++"},
		"a file path": {
			"见 https://kiln.example/pull/1，改了parser/lex.go", "改了/etc/nginx/sites", "修改了 app/解析.go", `Changed "/etc/app/conf".`, "Changed App.vue.",
			"Bumped it in go.mod.", "Changed pom.xml.", "Changed .github/workflows/ci.", `Changed C:\kiln\conf.`, "Changed /api/users.go.", "Changed src/node.js.",
		},
		"a test count": {
			"**42** tests pass.", "42+ tests pass.", "1,204 tests pass.", "All twelve tests pass.", "Added three regression tests.", "Tests pass (42/42).",
			"All tests pass: 42 of 42.", "Tests: 42", "42 passed in 3 s", "41 passed, 1 skipped", "Added 1 test.", "12/12 passing now",
			"测试 42/42 通过", "新增 3 个单测", "新增三个测试用例", "测试全部通过（42/42）", "单测 42 个全过", "测试：42 通过，0 失败", "128 个 Go 测试通过", "42/42 测试通过",
		},
	} {
		for _, text := range texts {
			o := deliver.Object(deliver.Draft{Kind: deliver.Result, Text: text, Chat: true, Announces: true})
			if (o == nil) != (want == "") || o != nil && !strings.Contains(o.Reason, want) {
				t.Errorf("%q: got %v, want %q", text, o, want)
			}
		}
	}
}

package keyshape_test

import (
	"strings"
	"testing"

	"github.com/superagent/superagent/policy/keyshape"
)

// filled returns prefix and n more characters, so that no key stands in this file.
func filled(prefix string, n int) string { return prefix + strings.Repeat("Q7", n)[:n] }

func armor(edge, label string) string { return "-----" + edge + " " + label + "-----" }

func TestRedact(t *testing.T) {
	const label = "RSA PRIVATE" + " KEY"
	pem := func(between string) string {
		return strings.Join([]string{armor("BEGIN", label), filled("", 64), filled("", 64), "Qw==", armor("END", label)}, between)
	}
	for _, key := range []string{
		filled("AKIA", 16), filled("ASIA", 16), filled("AIza", 35), filled("LTAI", 20), filled("ghp_", 36), filled("github_pat_", 82),
		filled("glpat-", 20), filled("xoxb-12-34-", 24), filled("sk-ant-api03-", 95), filled("sk-proj-", 80), filled("sk-", 48),
		filled("sk_live_", 24), filled("npm_", 36), filled("hf_", 34), filled("AccountKey=", 86) + "==",
		pem("\n"), pem("\r\n"), pem(`\n`), pem("\n    "), pem("\\n\" +\n\t\""), pem(" "),
		strings.Replace(pem("\n"), "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,77\n\n", 1),
	} {
		for _, around := range [][2]string{{"", ""}, {`key = "`, `" # mine`}, {"AWS_KEY_", "\nnext"}, {`a\n`, "."}, {"密钥是", "。"}} {
			text := around[0] + key + around[1]
			if got, want := keyshape.Redact(text), around[0]+"[redacted]"+around[1]; got != want {
				t.Errorf("%q became %q", text, got)
			}
		}
	}
	for _, text := range []string{
		"", "AKIA", filled("AKIA", 17), filled("SLOVAKIA", 16), filled("task-", 48), "sk-learn-is-a-library-for-machine-learning-in-python",
		"ghp_token", "xoxb-your-token-goes-here", filled("sk_test_", 24), filled("", 40),
		`if strings.HasPrefix(s, "` + armor("BEGIN", label) + `") {`, armor("BEGIN", "CERTIFICATE") + "\n" + filled("", 64),
	} {
		if found := keyshape.Find(text); found != nil {
			t.Errorf("%q holds %+v", text, found)
		}
	}
}

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/superagent/superagent/superagent/panel"
)

// PanelAccess reads the panel's address and token from a state directory, as a script would.
func PanelAccess(t testing.TB, stateDir string) panel.ClientConfig {
	t.Helper()
	var access struct{ URL, Token string }
	if err := json.Unmarshal(Must(os.ReadFile(filepath.Join(stateDir, "panel.json")))(t), &access); err != nil {
		t.Fatal(err)
	}
	return panel.ClientConfig{URL: access.URL, Token: access.Token}
}

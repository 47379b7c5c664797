package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/config"
)

// keyCheckTimeout bounds how long a model's service can delay the start.
const keyCheckTimeout = 10 * time.Second

// checkModelKeys names the variable of each model that is about to be called
// without a key, and fails if its service says that it wants one.
func (a *App) checkModelKeys(ctx context.Context, file *config.File) error {
	if a.customBuild { // it may not call these models at all
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, keyCheckTimeout)
	defer cancel()
	var seen []string
	for _, m := range []config.Model{file.Eval.Model, file.Workers.Model} {
		if a.Getenv(m.APIKeyEnv) != "" || slices.Contains(seen, m.BaseURL) {
			continue
		}
		seen = append(seen, m.BaseURL)
		client, err := file.Client(m, a.BuildOptions())
		if err != nil {
			return err
		}
		if client.KeyRefused(ctx) {
			return source.Permanent(fmt.Errorf("%s wants a key, and %s is not set", m.BaseURL, m.APIKeyEnv),
				"Export it with your key for that service, or name another variable with --api-key-env.")
		}
		fmt.Fprintf(a.Stdout, "No key goes to %s. If it needs one, export %s.\n", m.BaseURL, m.APIKeyEnv)
	}
	return nil
}

package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/panel"
)

func (a *App) panelCommand() *cobra.Command {
	return a.forDaemon(&cobra.Command{
		Use:   "panel",
		Short: "Print a link that signs one browser in to the panel",
		Args:  takes(0, 0, "no argument"),
		RunE: func(*cobra.Command, []string) error {
			file, err := a.locate()
			if err != nil {
				return err
			}
			client, err := file.PanelClient()
			if errors.Is(err, panel.ErrNotRunning) {
				return source.Permanent(err, "Start it with "+a.Name+" run.")
			}
			if err != nil {
				return err
			}
			fmt.Fprintln(a.Stdout, client.Link())
			return nil
		},
	})
}

// printPanel says where the panel is. Only a terminal gets the link that signs
// in, since any other output may be kept.
func (a *App) printPanel(link string) {
	if isTerminal(a.Stdout) {
		fmt.Fprintln(a.Stdout, "Panel:", link)
		return
	}
	fmt.Fprintf(a.Stdout, "Panel: %s (to sign in: %s)\n", withoutCode(link), a.command("panel"))
}

func withoutCode(link string) string {
	address, _, _ := strings.Cut(link, "?")
	return address
}

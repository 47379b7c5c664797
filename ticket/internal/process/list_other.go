//go:build !linux

package process

import (
	"fmt"
	"os/exec"
	"strings"
)

// findMarked is shell code that prints the processes whose environment holds
// $1. The digit tells them from the watchdog, which has $1 as an argument.
const findMarked = `ps -axEww -o pid=,command= | grep -e "$1[0-9]" | awk '{print $1}'`

// listProcesses returns the running processes, and whether mark is in their
// environment.
func listProcesses(mark string) []processInfo {
	// If ps fails, only process groups are killed.
	out, _ := exec.Command("/bin/ps", "-axEww", "-o", "pid=,ppid=,pgid=,state=,command=").Output()
	var list []processInfo
	for line := range strings.Lines(string(out)) {
		p, state := processInfo{}, ""
		if _, err := fmt.Sscan(line, &p.pid, &p.parent, &p.group, &state); err != nil || state[0] == 'Z' {
			continue
		}
		p.marked = strings.Contains(line, mark) && !strings.Contains(line, "superagent-watchdog "+mark)
		list = append(list, p)
	}
	return list
}

package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// findMarked is shell code that prints the processes whose environment holds $1.
const findMarked = `grep -lsF -e "$1" /proc/[0-9]*/environ | cut -d/ -f3`

// listProcesses returns the running processes, and whether mark is in their
// environment. One that ends meanwhile is left out.
func listProcesses(mark string) []processInfo {
	entries, _ := os.ReadDir("/proc") // without it, only process groups are killed
	var list []processInfo
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + e.Name() + "/stat")
		if err != nil {
			continue
		}
		p, state := processInfo{pid: pid}, ""
		afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
		if _, err := fmt.Sscan(string(afterName), &state, &p.parent, &p.group); err != nil || state == "Z" || p.group == 0 {
			continue
		}
		env, _ := os.ReadFile("/proc/" + e.Name() + "/environ") // another user's is not ours
		p.marked = bytes.Contains(env, []byte(mark))
		list = append(list, p)
	}
	return list
}

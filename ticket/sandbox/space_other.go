//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"

	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/workspace"
)

func newSpace(context.Context, string, int, disk.Owner, []workspace.Layer) (*space, error) {
	return nil, errors.ErrUnsupported
}

func withUser(disk.Owner) *syscall.SysProcAttr { return nil }

func (*space) listen(netip.AddrPort) (net.Listener, error) { return nil, errors.ErrUnsupported }

func members(...*space) map[*space][]int { return nil }

func machineMemory() int64 { return 0 }

func syscallFilter() (*os.File, error) { return nil, errors.ErrUnsupported }

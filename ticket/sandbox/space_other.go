//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
)

func newSpace(context.Context, string, int) (*space, error) { return nil, errors.ErrUnsupported }

func (*space) listen(netip.AddrPort) (net.Listener, error) { return nil, errors.ErrUnsupported }

func (*space) members() []int { return nil }

func machineMemory() int64 { return 0 }

func syscallFilter() (*os.File, error) { return nil, errors.ErrUnsupported }

//go:build cgo

package sqlite

import (
	"errors"
	"syscall"

	"github.com/mattn/go-sqlite3"
)

// resultOf returns SQLite's result code in err, and the system error behind it.
func resultOf(err error) (int, syscall.Errno) {
	e, _ := errors.AsType[sqlite3.Error](err)
	return int(e.Code), e.SystemErrno
}

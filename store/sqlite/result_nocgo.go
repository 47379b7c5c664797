//go:build !cgo

package sqlite

import "syscall"

// Without cgo the driver has no error type, and Open fails saying that it needs
// cgo. The package still compiles, so that other systems can be type-checked.
func resultOf(error) (int, syscall.Errno) { return 0, 0 }

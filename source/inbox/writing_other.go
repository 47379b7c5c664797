//go:build !linux

package inbox

import "os"

// openForWriting can't be known on this system, where a file only has to settle.
func openForWriting(*os.File) bool { return false }

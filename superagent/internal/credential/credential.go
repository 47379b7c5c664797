// Package credential knows what the common services' tokens look like.
package credential

import "regexp"

// Prefix matches the start of a token or a key.
var Prefix = regexp.MustCompile(`\b(gh[pousr]_|github_pat_|sk-|xox[a-z]-|xapp-)\w`)

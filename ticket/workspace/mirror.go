package workspace

import "github.com/superagent/superagent/ticket/internal/mirror"

// DefaultMaxBundle is the default limit on a bundle's size, in bytes.
const DefaultMaxBundle = mirror.DefaultMaxBundle

type (
	// Mirror implements [ticket.Mirror] and [ticket.Supplier] with the git program,
	// version 2.38 or newer.
	Mirror = mirror.Mirror
	// MirrorConfig configures a [Mirror]. Only Dir, which holds the bare
	// repositories, is required. Secrets are refused in bundles and hidden in
	// errors, MaxBundle defaults to [DefaultMaxBundle], AllowWorkflows lets workers
	// change CI configuration and CODEOWNERS, SigningKey is a private SSH key that
	// signs the agent's commits, and Resolver finds submodules' servers.
	MirrorConfig = mirror.Config
	// Resolver is the part of net.Resolver that finds a name's addresses.
	Resolver = mirror.Resolver
)

// NewMirror returns a Mirror, or an error if git is missing or too old.
func NewMirror(c MirrorConfig) (*Mirror, error) { return mirror.New(c) }

// CheckSigningKey returns why text can't be a [MirrorConfig]'s SigningKey, or nil.
func CheckSigningKey(text []byte) error { return mirror.CheckSigningKey(text) }

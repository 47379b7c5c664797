package ticket

import "context"

// Supplier is a [Mirror] that also fetches what a commit points to: submodules
// and Git LFS objects. Workers have no way to fetch those themselves.
type Supplier interface {
	// Supply fetches what the commits need. What can't be had is no error, but
	// is named in Missing.
	Supply(ctx context.Context, s Supply) (Supplies, error)
}

// Supply describes a checkout whose commits are already in the mirror.
type Supply struct {
	Remote Remote
	// Base is the commit that is trusted to say where submodules are. Head, which
	// may be a stranger's, only chooses their commits.
	Base, Head string
	// Configured returns the team's repositories. It is called only when there
	// are submodules, and may be nil.
	Configured func() []Remote
}

// Supplies is what the host holds for a checkout beyond its own git objects.
type Supplies struct {
	// Submodules has parents before those within them.
	Submodules []Submodule `json:"submodules,omitempty"`
	// LFS reports that the repository uses Git LFS, and the mirror its objects.
	LFS bool `json:"lfs,omitempty"`
	// Readable are the other repositories whose files the worker may read.
	Readable []Readable `json:"readable,omitempty"`
	// Missing holds a sentence for the worker on each thing that it must do without.
	Missing []string `json:"missing,omitempty"`
}

// Submodule is one that the host has fetched.
type Submodule struct {
	// Parent is the directory of the repository that declares it, or "." for the
	// ticket's own. Path starts there.
	Parent string `json:"parent"`
	Path   string `json:"path"`
	Name   string `json:"name"`
	// Mirror is the bare repository to borrow objects from.
	Mirror string `json:"mirror"`
}

// Readable is another repository's default branch, as a bare Mirror holds it.
type Readable struct {
	Repository string `json:"repository"`
	Mirror     string `json:"mirror"`
	Commit     string `json:"commit"`
}

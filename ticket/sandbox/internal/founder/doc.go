// Package founder is the first process of a workspace's network. A socket can
// only be made from within its network namespace, so the daemon runs its own
// binary there once, with [Variable] set. This package's init then makes the
// sockets, sends them to the daemon and exits.
//
// It imports only syscall, so that it is initialized before package os, and thus
// before anything in the program that could have an effect.
package founder

// Variable holds one character for each TCP socket to make.
const Variable = "SUPERAGENT_SANDBOX_SOCKETS"

// Channel is the descriptor of the Unix socket that gets one message, holding
// the user, network and mount namespaces, the root directory and then the sockets.
const Channel = 3

// LayersVariable holds one character for each overlay to mount first. The paths of
// the first are in the variables named [Shared], [Own], [Scratch] and [At] followed
// by that value, those of the next by the value less one character, and so on.
const LayersVariable = "SUPERAGENT_SANDBOX_LAYERS"

// The beginnings of the names of a layer's variables.
const (
	Shared  = "SHARED_"
	Own     = "OWN_"
	Scratch = "SCRATCH_"
	At      = "AT_"
)

// NoLayers is the exit status when an overlay can't be mounted.
const NoLayers = 77

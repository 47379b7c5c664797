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
// the user namespace, the network namespace and then the sockets.
const Channel = 3

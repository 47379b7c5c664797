// Package notice holds those of the host's Notices that an Executor may have to recognise.
package notice

// Interrupted opens the turn after one that was cut short. An Executor whose
// worker has outlived the host's restart keeps it from that worker.
const Interrupted = "You were interrupted, and your processes are gone. Your directory is as you left it: check it before you repeat anything."

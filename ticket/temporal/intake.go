package temporal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"go.temporal.io/sdk/worker"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/transfer"
)

// intake says whether a node takes work: not while it is full or has a fault.
// As a worker.SlotSupplier it holds back the polls of both the node's queues. A
// poll that is already out may still bring a job, which admit then turns down.
type intake struct {
	slots int

	mu      sync.Mutex
	busy    int
	fault   error
	changed chan struct{} // closed, and replaced, when work may be taken again
}

var _ worker.SlotSupplier = (*intake)(nil)

func newIntake(slots int) *intake {
	return &intake{slots: slots, fault: errors.New("the node is starting"), changed: make(chan struct{})}
}

func (in *intake) takesWork() bool { return in.fault == nil && in.busy < in.slots }

func (in *intake) announce() {
	close(in.changed)
	in.changed = make(chan struct{})
}

// admit takes a slot if work is being taken. The caller frees it.
func (in *intake) admit() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.takesWork() {
		return false
	}
	in.busy++
	return true
}

func (in *intake) free() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.busy--
	in.announce()
}

// setFault returns the fault that it replaces.
func (in *intake) setFault(fault error) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	before := in.fault
	in.fault = fault
	in.announce()
	return before
}

func (in *intake) ReserveSlot(ctx context.Context, _ worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	for {
		in.mu.Lock()
		open, changed := in.takesWork(), in.changed
		in.mu.Unlock()
		if open {
			return &worker.SlotPermit{}, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (*intake) TryReserveSlot(worker.SlotReservationInfo) *worker.SlotPermit { return nil }
func (*intake) MarkSlotUsed(worker.SlotMarkUsedInfo)                         {}
func (*intake) ReleaseSlot(worker.SlotReleaseInfo)                           {}
func (in *intake) MaxSlots() int                                             { return in.slots }

// check returns what keeps any worker from running on this machine.
func (n *Node) check(ctx context.Context) error {
	if err := transfer.CheckTar(ctx); err != nil {
		return err
	}
	if err := checkRoom(n.scratch()); err != nil {
		return source.Permanent(err, "Free some space there, or correct its permissions.")
	}
	if checker, ok := n.cfg.Executor.(ticket.Checker); ok {
		return checker.Check(ctx)
	}
	return nil
}

// checkRoom returns an error unless dir could hold the largest checkpoint.
func checkRoom(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	if free := disk.Bavail * uint64(disk.Bsize); free < maxCheckpoint {
		return fmt.Errorf("the disk of %s has only %d MiB free", dir, free>>20)
	}
	return nil
}

// Package bench measures the figures in docs/performance.md through the real
// interfaces, and prints them as a table. Run it with "make bench".
//
// The measurements are test functions only because virtual time needs a
// *testing.T. They are skipped without -measure, and a missed target is
// printed as a miss and fails nothing.
package bench

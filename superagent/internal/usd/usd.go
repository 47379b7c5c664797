// Package usd writes amounts of dollars for people.
package usd

import (
	"fmt"
	"strings"
)

// Format returns an amount to the cent. One below a cent, as a single call's
// often is, keeps enough places not to read as free.
func Format(dollars float64) string {
	switch {
	case dollars <= 0 || dollars >= 0.01:
		return fmt.Sprintf("$%.2f", dollars)
	case dollars < 0.0001:
		return "<$0.0001"
	}
	return strings.TrimRight(fmt.Sprintf("$%.4f", dollars), "0")
}

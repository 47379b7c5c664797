package usd

import "testing"

func TestOnlyWhatIsFreeReadsAsFree(t *testing.T) {
	for dollars, want := range map[float64]string{0: "$0.00", 1e-6: "<$0.0001", 0.00042: "$0.0004", 0.005: "$0.005", 0.00999: "$0.01", 1.456: "$1.46", 50: "$50.00"} {
		if got := Format(dollars); got != want {
			t.Errorf("Format(%v) = %q, want %q", dollars, got, want)
		}
	}
}

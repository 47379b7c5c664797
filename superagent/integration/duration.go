package integration

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
)

// Duration is a positive length of time, written like 5s, 1h30m or 30d. Zero
// means that the key has its default.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	const day = 24 * time.Hour
	s := strings.NewReplacer(" ", "", "_", "").Replace(strings.ToLower(string(text)))
	v, err := time.ParseDuration(s)
	if days, _ := strconv.ParseUint(strings.TrimSuffix(s, "d"), 10, 64); strings.HasSuffix(s, "d") && days < uint64(math.MaxInt64/day) {
		v, err = time.Duration(days)*day, nil
	}
	if err != nil || v <= 0 {
		return source.Permanent(errors.New("not a length of time above zero"), "Write a number and its unit, such as 5s, 10m, 2h or 30d.")
	}
	*d = Duration(v)
	return nil
}

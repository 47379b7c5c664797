package llm

import (
	"math"
	"path"
	"regexp"
	"strings"

	"github.com/superagent/superagent/eval"
)

// Price is what a model costs, in dollars per million tokens.
type Price struct {
	Input float64
	// Cached is for input that is read from the provider's cache, and CacheWrite
	// for input that is stored there. Each replaces Input for those tokens.
	Cached, CacheWrite float64
	Output             float64
}

// Tokens is a provider's count for one call.
type Tokens struct {
	// Input is the whole prompt. Cached and CacheWrite are parts of it.
	Input, Cached, CacheWrite int64
	// Output includes reasoning.
	Output int64
}

// Usage prices a call.
func (p Price) Usage(t Tokens) eval.Usage {
	input := max(t.Input, 0)
	output := max(t.Output, 0)
	cached := min(max(t.Cached, 0), input)
	written := min(max(t.CacheWrite, 0), input-cached)
	micros := float64(input-cached-written)*p.Input + float64(cached)*p.Cached + float64(written)*p.CacheWrite + float64(output)*p.Output
	return eval.Usage{Input: input, Output: output, Cached: cached, USD: micros / 1e6}
}

func (p Price) valid() bool {
	return min(p.Input, p.Cached, p.CacheWrite, p.Output) >= 0 && !math.IsInf(p.Input+p.Cached+p.CacheWrite+p.Output, 0)
}

// PricesDate is when the prices of [ListPrice] were looked up.
const PricesDate = "January 2027"

// listPrices holds the standard rates, and DeepSeek's at peak hours. Names are
// written with dashes for dots.
var listPrices = map[string]Price{
	"deepseek-flash":    {Input: 0.30, Cached: 0.006, CacheWrite: 0.30, Output: 1.20},
	"deepseek-v4-flash": {Input: 0.30, Cached: 0.006, CacheWrite: 0.30, Output: 1.20},
	"deepseek-v4-pro":   {Input: 1.32, Cached: 0.044, CacheWrite: 1.32, Output: 3.96},

	"gpt-6-luna":  {Input: 0.10, Cached: 0.01, CacheWrite: 0.125, Output: 0.50},
	"gpt-6-sol":   {Input: 2, Cached: 0.20, CacheWrite: 2.50, Output: 10},
	"gpt-6-1-sol": {Input: 2, Cached: 0.10, CacheWrite: 2.50, Output: 10},
	"gpt-6-astra": {Input: 10, Cached: 1, CacheWrite: 12.50, Output: 50},

	"claude-haiku-4-5":  {Input: 1, Cached: 0.10, CacheWrite: 1.25, Output: 5},
	"claude-haiku-5-5":  {Input: 0.10, Cached: 0.01, CacheWrite: 0.125, Output: 0.50},
	"claude-sonnet-4-6": {Input: 3, Cached: 0.30, CacheWrite: 3.75, Output: 15},
	"claude-sonnet-5":   {Input: 2, Cached: 0.20, CacheWrite: 2.50, Output: 10},
	"claude-sonnet-5-5": {Input: 2, Cached: 0.20, CacheWrite: 2.50, Output: 10},
	"claude-opus-4-8":   {Input: 5, Cached: 0.50, CacheWrite: 6.25, Output: 25},
	"claude-opus-5":     {Input: 5, Cached: 0.50, CacheWrite: 6.25, Output: 25},
	"claude-opus-5-5":   {Input: 4, Cached: 0.20, CacheWrite: 5, Output: 20},
	"claude-fable-5":    {Input: 10, Cached: 1, CacheWrite: 12.50, Output: 50},
	"claude-fable-5-1":  {Input: 10, Cached: 0.25, CacheWrite: 12.50, Output: 50},
}

var snapshotDate = regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`)

// ListPrice returns the price of a common model. The name may have a vendor in
// front, as in "anthropic/claude-opus-5.5", or a snapshot's date behind.
func ListPrice(model string) (Price, bool) {
	name := strings.ReplaceAll(strings.ToLower(path.Base(model)), ".", "-")
	p, ok := listPrices[snapshotDate.ReplaceAllString(name, "")]
	return p, ok
}

// dearest returns the highest of each listed rate.
func dearest() Price {
	var top Price
	for _, p := range listPrices {
		top = Price{max(top.Input, p.Input), max(top.Cached, p.Cached), max(top.CacheWrite, p.CacheWrite), max(top.Output, p.Output)}
	}
	return top
}

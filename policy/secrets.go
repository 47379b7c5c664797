package policy

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Redacted stands where a secret stood.
const Redacted = "[redacted]"

// minSecret is the shortest value that counts as a secret. Shorter ones are
// placeholders, and hiding them would garble ordinary words.
const minSecret = 8

// Secrets is the set of values that must never be shown, stored or pushed. The
// zero value and a nil pointer are empty. It is safe for concurrent use.
type Secrets struct {
	mu sync.RWMutex
	// expiry has each secret, with when it may be forgotten, or zero for never.
	expiry map[string]time.Time
	values []string // longest first, so that one inside another is found last
}

// Add records secrets, along with their URL and base64 spellings. It ignores
// values under eight bytes, and those that it has.
func (s *Secrets) Add(secrets ...string) {
	for _, v := range secrets {
		s.AddUntil(v, time.Time{})
	}
}

// AddUntil is [Secrets.Add] for a token that is worthless from some time on, so
// that renewed tokens don't pile up.
func (s *Secrets) AddUntil(secret string, expiry time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.expiry[secret]; known || len(secret) < minSecret {
		return
	}
	if s.expiry == nil {
		s.expiry = map[string]time.Time{}
	}
	maps.DeleteFunc(s.expiry, func(_ string, t time.Time) bool { return !t.IsZero() && time.Now().After(t) })
	s.expiry[secret] = expiry
	var values []string
	for v := range s.expiry {
		b64 := base64.RawStdEncoding.EncodeToString
		values = append(values, v, url.QueryEscape(v), b64([]byte(v)), b64([]byte("x-access-token:"+v)))
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.values = slices.Compact(values)
}

// Values returns every spelling of every secret. The caller must not change it.
func (s *Secrets) Values() []string {
	if s == nil {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.values
}

// Redact replaces each secret in text with [Redacted].
func (s *Secrets) Redact(text string) string {
	for _, v := range s.Values() {
		text = strings.ReplaceAll(text, v, Redacted)
	}
	return text
}

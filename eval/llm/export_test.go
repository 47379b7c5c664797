package llm

import "net/http"

// DefaultTransport returns a copy of the transport that a Client has by default.
func DefaultTransport() *http.Transport { return defaultClient().Transport.(*http.Transport).Clone() }

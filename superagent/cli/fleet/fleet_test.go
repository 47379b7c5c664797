package fleet

import (
	"strings"
	"testing"

	"github.com/superagent/superagent/superagent/config"
)

// Nothing here listens: the function that would is never called.
func TestTheEndpointIsEncryptedBeyondLoopback(t *testing.T) {
	for section, want := range map[string]string{
		`{}`:                     "",
		`{listen: "[::1]:8789"}`: "",
		`{listen: ":8789"}`:      "unencrypted",
		`{listen: ":8789", allow_plain_http: true}`:            "",
		`{listen: ":8789", cert_file: a.pem}`:                  "go together",
		`{listen: ":8789", cert_file: a.pem, key_file: b.pem}`: "load the certificate",
		`{listen: "8789"}`:                                     "not a host and a port",
		`{timeout: 10ms}`:                                      "under a second",
	} {
		file, err := config.Parse([]byte("fleet: " + section))
		if err == nil {
			_, err = listener(file.Fleet)
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", section, err, want)
		}
	}
}

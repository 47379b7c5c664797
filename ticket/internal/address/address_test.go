package address

import (
	"net/netip"
	"strings"
	"testing"
)

// TestPublic only classifies: it connects to nothing.
func TestPublic(t *testing.T) {
	for want, list := range map[bool]string{
		true: `151.101.0.1 192.0.2.1 2a04:4e42::1 ::ffff:151.101.0.1 64:ff9b::9765:1`,
		false: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255
			:: ::1 ::ffff:127.0.0.1 ::127.0.0.1 fe80::1%lo fc00::1 fec0::1 ff02::1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1`,
	} {
		for s := range strings.FieldsSeq(list) {
			if Public(netip.MustParseAddr(s)) != want {
				t.Errorf("Public(%s) is not %v", s, want)
			}
		}
	}
}

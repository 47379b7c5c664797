package address_test

import (
	"fmt"
	"net/netip"

	"github.com/superagent/superagent/ticket/internal/address"
)

func ExampleWithin() {
	office := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	fmt.Println(address.Within(office, netip.MustParseAddr("192.0.2.7")), address.Within(office, netip.MustParseAddr("198.51.100.7")))
	// Output: true false
}

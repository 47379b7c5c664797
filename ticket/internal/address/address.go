// Package address tells the public internet from the networks that a worker, or
// a repository's content, must not lead the host into.
package address

import (
	"net"
	"net/netip"
	"slices"
	"strings"
)

// special are the ranges that aren't the public internet, or that embed an
// address which might not be, beyond those that netip knows. IPv4's documentation
// ranges are left out: they are not private, and some networks put their package
// mirror there.
var special = func() (ranges []netip.Prefix) {
	for s := range strings.FieldsSeq(`
		0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 192.88.99.0/24 198.18.0.0/15 240.0.0.0/4
		::/3 2001::/23 2001:db8::/32 2002::/16 4000::/2 8000::/1`) {
		ranges = append(ranges, netip.MustParsePrefix(s))
	}
	return ranges
}()

// nat64 is how a network without IPv4 spells those addresses.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// Public reports whether ip is on the public internet, and not this machine's.
func Public(ip netip.Addr) bool {
	if ip = ip.Unmap().WithZone(""); nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && !Within(special, ip) && !own(ip)
}

// Within reports whether one of ranges holds ip.
func Within(ranges []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(ip) })
}

func own(ip netip.Addr) bool {
	addresses, _ := net.InterfaceAddrs() // most are in special ranges anyway
	return slices.ContainsFunc(addresses, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == ip
	})
}

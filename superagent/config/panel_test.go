package config

import (
	"net"
	"strings"
	"testing"
)

func TestPanelListensOnLoopbackOnly(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:0": "", "localhost:9000": "", "[::1]:9000": "",
		":8787": "loopback only", "0.0.0.0:8787": "loopback only", "example.com:80": "loopback only",
		"8787": "not a host and a port", "127.0.0.1:99999": "not a host and a port",
	} {
		_, err := Parse([]byte(`panel: {listen: "` + address + `"}`))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
}

func TestPanelMovesOnlyFromTheDefaultPort(t *testing.T) {
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	address := taken.Addr().String()
	if _, err := (&Panel{Listen: address}).listen(t.Context(), address); err == nil {
		t.Error("it left an address that the file names")
	}
	other, err := new(Panel).listen(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	_ = other.Close()
}

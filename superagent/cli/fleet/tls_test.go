package fleet

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/ticket/temporal"
)

// lockedTemporal gives an empty answer to each gRPC call that comes with a client
// certificate and the API key "right". dir gets a cert.pem and a key.pem, which
// serve both sides.
func lockedTemporal(t *testing.T, dir string) (address string) {
	var server *httptest.Server
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		if peers := r.TLS.PeerCertificates; len(peers) == 0 || !bytes.Equal(peers[0].Raw, server.Certificate().Raw) || r.Header.Get("Authorization") != "Bearer right" {
			w.Header().Set("Grpc-Status", "16")
			w.Header().Set("Grpc-Message", "Request unauthorized.")
			return
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		_, _ = w.Write(make([]byte, 5)) // the frame of an empty message
	}))
	server.EnableHTTP2, server.TLS, server.Config.ErrorLog = true, &tls.Config{ClientAuth: tls.RequestClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	err = errors.Join(err,
		os.WriteFile(filepath.Join(dir, "cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600),
		os.WriteFile(filepath.Join(dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	return server.Listener.Addr().String()
}

func TestLoggingInToTemporal(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	address := lockedTemporal(t, dir)
	const pair = "cert_file: cert.pem, key_file: key.pem, "
	for _, tt := range []struct{ name, settings, key, want string }{
		{"all of it", pair + "ca_file: cert.pem", "right", ""},
		{"another key", pair + "ca_file: cert.pem", "wrong", "Request unauthorized. Check the API key"},
		{"no certificate", "ca_file: cert.pem", "right", "client certificate"},
		{"an unknown authority", pair, "right", "unknown authority"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			file, err := config.Parse([]byte("fleet: {temporal: {address: '" + address + "', api_key_env: KEY, " + tt.settings + "}}"))
			if err != nil {
				t.Fatal(err)
			}
			client, err := dial(file.Fleet.Temporal, tt.key, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			executor, err := temporal.New(temporal.Config{Client: client, Dir: dir, Secret: "a secret of the tests"})
			if err != nil {
				t.Fatal(err)
			}
			err = executor.Check(t.Context())
			if (err == nil) != (tt.want == "") || err != nil && !strings.Contains(source.Explain(err), tt.want) {
				t.Errorf("got %v, want %q", err, tt.want)
			}
		})
	}
}

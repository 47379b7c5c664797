package sandbox

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"slices"

	"software.sslmate.com/src/go-pkcs12"
)

// These files hold the certificates that commands trust, with the proxy's own.
const (
	trustFile = "/sandbox/certificates.pem"
	// nodeTrustFile leaves out the system's, which Node has built in and is slow to read.
	nodeTrustFile = "/sandbox/extra.pem"
	javaTrustFile = "/sandbox/certificates.p12"
	// javaTrust is the options that make Java read it.
	javaTrust = "-Djavax.net.ssl.trustStore=" + javaTrustFile + " -Djavax.net.ssl.trustStoreType=PKCS12"
)

var systemCertificates = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

// readCertificates returns those in PEM files, each once. It passes over what it
// can't read, as the programs that those files are meant for do.
func readCertificates(paths []string) (found []*x509.Certificate) {
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		data, _ := os.ReadFile(path)
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			c, err := x509.ParseCertificate(block.Bytes)
			if err == nil && !slices.ContainsFunc(found, c.Equal) {
				found = append(found, c)
			}
		}
	}
	return found
}

// rootsOf returns the authorities that the host trusts when it calls a registry.
func rootsOf(operators []*x509.Certificate) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, c := range operators {
		roots.AddCert(c)
	}
	return roots, nil
}

// trustFiles returns their content, by path.
func (s *Sandbox) trustFiles() (map[string][]byte, error) {
	encode := func(certificates []*x509.Certificate) (text []byte) {
		for _, c := range certificates {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
		}
		return text
	}
	own := s.proxy.Authority()
	all := append(readCertificates(slices.Concat(systemCertificates, s.settings.certificates)), own)
	store, err := pkcs12.Passwordless.EncodeTrustStore(all, "")
	return map[string][]byte{
		trustFile:     encode(all),
		nodeTrustFile: encode(append(readCertificates(s.settings.certificates), own)),
		javaTrustFile: store,
	}, err
}

func trustEnv() (env []string) {
	for _, name := range certificateVariables {
		env = append(env, name+"="+trustFile)
	}
	return append(env, "NODE_EXTRA_CA_CERTS="+nodeTrustFile)
}

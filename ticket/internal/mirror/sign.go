package mirror

import (
	"bytes"
	"crypto/rand"
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

// signer signs commits as git does with gpg.format=ssh. The format is that of
// OpenSSH's PROTOCOL.sshsig.
type signer struct {
	key       ssh.AlgorithmSigner
	algorithm string
}

// newSigner takes only the kinds of key whose signatures hold no randomness, so
// that a push that is made again has the same hashes.
func newSigner(text []byte) (*signer, error) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	key, err := ssh.ParsePrivateKey(text)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errors.New("the signing key has a passphrase")
	}
	if err != nil {
		return nil, errors.New("the signing key is not a private SSH key")
	}
	algorithm := map[string]string{ssh.KeyAlgoED25519: ssh.KeyAlgoED25519, ssh.KeyAlgoRSA: ssh.KeyAlgoRSASHA512}[key.PublicKey().Type()]
	choosing, ok := key.(ssh.AlgorithmSigner)
	if algorithm == "" || !ok {
		return nil, errors.New("the signing key is neither an Ed25519 nor an RSA key")
	}
	return &signer{choosing, algorithm}, nil
}

// CheckSigningKey returns why text can't be [Config.SigningKey], or nil.
func CheckSigningKey(text []byte) error {
	_, err := newSigner(text)
	return err
}

// sign returns a commit object with its signature.
func (s *signer) sign(object string) (string, error) {
	const magic, namespace, hash = "SSHSIG", "git", "sha512"
	digest := sha512.Sum512([]byte(object))
	signed := ssh.Marshal(struct{ Namespace, Reserved, Hash, Digest string }{namespace, "", hash, string(digest[:])})
	signature, err := s.key.SignWithAlgorithm(rand.Reader, append([]byte(magic), signed...), s.algorithm)
	if err != nil {
		return "", err
	}
	blob := ssh.Marshal(struct {
		Version                                   uint32
		Key, Namespace, Reserved, Hash, Signature string
	}{1, string(s.key.PublicKey().Marshal()), namespace, "", hash, string(ssh.Marshal(signature))})
	armored := string(pem.EncodeToMemory(&pem.Block{Type: "SSH SIGNATURE", Bytes: append([]byte(magic), blob...)}))
	headers, message, _ := strings.Cut(object, "\n\n")
	return headers + "\ngpgsig " + strings.ReplaceAll(strings.TrimSpace(armored), "\n", "\n ") + "\n\n" + message, nil
}

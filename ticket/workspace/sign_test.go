package workspace_test

import (
	"strings"
	"testing"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

func TestMirrorSignsWhatTheAgentCommitted(t *testing.T) {
	for _, kind := range []string{"ed25519", "rsa -b 2048"} {
		w := newWorld(t)
		key := w.sh(`ssh-keygen -q -t ` + kind + ` -N '' -f ../key; echo "tern@example.com $(cat ../key.pub)" > ../signers; cat ../key`)
		w.useMirror(workspace.MirrorConfig{SigningKey: []byte("\uFEFF" + strings.ReplaceAll(key, "\n", "\r\n"))})
		head := w.publish(`git checkout -qb work; export GIT_COMMITTER_EMAIL=tern@example.com; c picked.txt 1; GIT_AUTHOR_EMAIL=tern@example.com c own.txt 2`)
		credit := ticket.Credit{Ticket: "t1", Head: head, Base: w.base, Agent: tern, People: []ticket.Identity{{Name: "Oskar", Email: "oskar@example.com"}}}
		signed := must(w.mirror.Credit(t.Context(), kiln, credit))(w)
		log := w.inMirror("-c gpg.ssh.allowedSignersFile=" + w.dir + "/signers log --format='%G?%(trailers:separator=%x20)' " + signed)
		equal(t, log, "GCo-authored-by: Oskar <oskar@example.com>\nG\nN")
		equal(t, must(w.mirror.Credit(t.Context(), kiln, credit))(w), signed)
		credit.Head = signed
		equal(t, must(w.mirror.Credit(t.Context(), kiln, credit))(w), signed)
	}
}

func TestKeysThatCannotSign(t *testing.T) {
	w := newWorld(t)
	for script, want := range map[string]string{
		`ssh-keygen -q -t ed25519 -N phrase -f a; cat a`: "has a passphrase",
		`ssh-keygen -q -t ed25519 -N '' -f b; cat b.pub`: "not a private SSH key",
		`ssh-keygen -q -t ecdsa -N '' -f c; cat c`:       "neither an Ed25519 nor an RSA key",
	} {
		err := workspace.CheckSigningKey([]byte(w.sh(script)))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", script, err)
		}
	}
}

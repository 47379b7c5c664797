package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

func (s *setup) Show(text string) { fmt.Fprintln(s.Stdout, text) }

// secretsFile is hidden from workers, as the configuration is.
func (s *setup) secretsFile() string { return filepath.Join(filepath.Dir(s.path), ".env") }

// loadSecrets returns the shell command that exports the saved secrets.
func (s *setup) loadSecrets() string {
	file := s.secretsFile()
	if !filepath.IsAbs(file) {
		file = "./" + file
	}
	return "set -a; . " + shellWord(file) + "; set +a"
}

func (s *setup) KeepSecret(variable, value string) error {
	f, err := os.OpenFile(s.secretsFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	err = f.Chmod(0o600)
	if err == nil {
		_, err = fmt.Fprintf(f, "\n%s=%s\n", variable, shellWord(value)) // the last line may lack its end
	}
	if err = cmp.Or(err, f.Close()); err != nil {
		return err
	}
	s.Note("%s is saved in %s. Keep that file out of version control.", variable, s.secretsFile())
	s.kept = true
	others := s.Getenv
	s.Getenv = func(name string) string {
		if name == variable {
			return value
		}
		return others(name)
	}
	return nil
}

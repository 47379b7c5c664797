package config

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/superagent/internal/credential"
)

// maxErrors is how many mistakes are reported at once.
const maxErrors = 20

// checker collects a File's mistakes. Its methods take a value's key and its
// address, and leave there the value's default or its normal form.
type checker struct {
	file *File
	errs []*Error
	// pairings holds, by key, the values that must name a repository. They are
	// checked once every repository is known.
	pairings map[string]*string
}

func (c *checker) fail(key, problem, fix string) {
	c.errs = append(c.errs, c.file.origin.errorAt(key, problem, fix))
}

// has reports whether the file itself sets key.
func (c *checker) has(key string) bool { return c.file.origin.lines[key] != 0 }

func (c *checker) err() error {
	slices.SortStableFunc(c.errs, func(a, b *Error) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Key, b.Key)) })
	var errs []error
	for _, e := range c.errs[:min(len(c.errs), maxErrors)] {
		errs = append(errs, e)
	}
	return errors.Join(errs...)
}

// oneOf matches a value in any letter case. The first choice is the default.
func oneOf[T ~string](c *checker, key string, v *T, choices ...T) {
	var names []string
	for _, choice := range choices {
		if *v == "" || strings.EqualFold(string(*v), string(choice)) {
			*v = choice
			return
		}
		names = append(names, string(choice))
	}
	c.fail(key, shown(string(*v))+" is not a choice", "Use one of: "+strings.Join(names, ", ")+".")
}

// path makes a path absolute, from the file's folder or from "~".
func (c *checker) path(key string, v *string, fallback string) {
	if *v = cmp.Or(*v, fallback); *v == "" {
		return
	}
	abs, err := absolute(c.file.origin.dir, *v)
	if err != nil {
		c.fail(key, err.Error(), "Write the full path.")
	}
	*v = abs
}

func absolute(dir, path string) (string, error) {
	switch {
	case strings.HasPrefix(path, "$"):
		return "", errors.New("variables are not expanded in paths")
	case path == "~", strings.HasPrefix(path, "~/"):
		home, err := os.UserHomeDir()
		return filepath.Join(home, path[1:]), err
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Abs(filepath.Join(dir, path))
}

// url checks the address of a service, and drops its final slash.
func (c *checker) url(key string, v *string, fallback string) {
	*v = strings.TrimRight(cmp.Or(*v, fallback), "/")
	switch u, err := url.Parse(*v); {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Host == "":
		c.fail(key, shown(*v)+" is not a web address", "Write it in full, such as "+fallback+".")
	case u.User != nil, u.RawQuery != "":
		c.fail(key, "the address holds a user, a password or a query", "Remove that part: secrets come from environment variables.")
	}
}

func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Host)
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	tokenPrefix  = credential.Prefix
	longRun      = regexp.MustCompile(`[A-Za-z0-9]{20,}`)
	urlPassword  = regexp.MustCompile(`://[^/]*@`)
)

// looksSecret reports whether text holds something shaped like a token or a key.
func looksSecret(text string) bool {
	return tokenPrefix.MatchString(text) || longRun.MatchString(text)
}

// variable checks the name of an environment variable that holds a secret.
// "$NAME" and "${NAME}" mean NAME. A wrong value is never repeated, since it is
// probably the secret itself.
func (c *checker) variable(key string, v *string, fallback string) {
	if name, ok := strings.CutPrefix(*v, "$"); ok {
		*v = strings.Trim(name, "{}")
	}
	if *v = cmp.Or(*v, fallback); *v != "" && (!variableName.MatchString(*v) || looksSecret(*v)) {
		c.fail(key, "this takes the name of an environment variable, and looks like the secret itself",
			"Export the secret, and write only the variable's name here, such as "+cmp.Or(fallback, "MY_SECRET")+".")
	}
}

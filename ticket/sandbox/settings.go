package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"gopkg.in/ini.v1"
)

// mirrorVariables hold the addresses of registries.
var mirrorVariables = regexp.MustCompile(`^(GOPROXY|GOSUMDB|(?i:npm_config_(@.*:)?registry)|COREPACK_NPM_REGISTRY|PIP_(EXTRA_)?INDEX_URL|UV_INDEX_URL|UV_DEFAULT_INDEX)$`)

var address = regexp.MustCompile(`https?://[^\s,|]+`)

// settings is what workers need of the operator's package managers' set-up.
type settings struct {
	// env says in variables, and without logins, what their files say.
	env []string
	// cargo is a configuration file that holds only sources and registries.
	cargo []byte
	// mirrors are the registries that those and the environment name.
	mirrors []Registry
	// certificates are files of authorities that the operator trusts.
	certificates []string
}

// readSettings leaves out, with a warning, a file that it can't read.
func readSettings(home string, extra []string, log *slog.Logger) settings {
	var s settings
	env, files := byName(os.Environ(), extra), map[string]string{}
	config := cmp.Or(env["XDG_CONFIG_HOME"], filepath.Join(home, ".config"))
	warn := func(path string, err error) {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			log.Warn("workers don't get the mirrors of a file that can't be read", "file", path) // the error may quote a login
		}
	}
	read := func(path string, variable func(section, key string) string) {
		file, err := ini.LoadSources(ini.LoadOptions{KeyValueDelimiters: "=", SkipUnrecognizableLines: true, AllowPythonMultilineValues: true, IgnoreInlineComment: true}, path)
		if warn(path, err); err != nil {
			return
		}
		for _, section := range file.Sections() {
			for _, key := range section.Keys() {
				if name := variable(section.Name(), key.Name()); name != "" && os.Getenv(name)+os.Getenv(strings.ToUpper(name)) == "" {
					files[name] = strings.Join(strings.Fields(key.Value()), " ")
				}
			}
		}
	}
	read(cmp.Or(env["GOENV"], filepath.Join(config, "go", "env")), goVariable)
	read(cmp.Or(env["NPM_CONFIG_USERCONFIG"], filepath.Join(home, ".npmrc")), npmVariable)
	for _, path := range []string{"/etc/pip.conf", filepath.Join(home, ".pip", "pip.conf"), filepath.Join(config, "pip", "pip.conf")} {
		read(path, pipVariable)
	}
	cargo := filepath.Join(cmp.Or(env["CARGO_HOME"], filepath.Join(home, ".cargo")), "config.toml")
	warn(cargo, s.readCargo(cargo))

	for _, name := range slices.Sorted(maps.Keys(files)) {
		env[name] = cmp.Or(env[name], files[name])
		s.env = append(s.env, name+"="+address.ReplaceAllStringFunc(files[name], func(a string) string { return splitLogin(a).URL }))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if mirrorVariables.MatchString(name) {
			s.addMirrors(env[name])
		} else if slices.Contains(certificateVariables, name) {
			s.certificates = append(s.certificates, env[name])
		}
	}
	return s
}

func goVariable(_, key string) string {
	if slices.Contains([]string{"GOPROXY", "GONOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB"}, key) {
		return key
	}
	return ""
}

func npmVariable(_, key string) string {
	if key == "registry" || key == "cafile" || strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry") {
		return "npm_config_" + key
	}
	return ""
}

func pipVariable(section, key string) string {
	name := "PIP_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
	if (section == "global" || section == "install") && slices.Contains([]string{"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_CERT"}, name) {
		return name
	}
	return ""
}

func (s *settings) readCargo(path string) (err error) {
	type place struct {
		Registry    string `toml:"registry,omitempty"`
		Index       string `toml:"index,omitempty"`
		ReplaceWith string `toml:"replace-with,omitempty"`
	}
	var config struct {
		Source     map[string]*place `toml:"source,omitempty"`
		Registries map[string]*place `toml:"registries,omitempty"`
	}
	if _, err := toml.DecodeFile(path, &config); err != nil {
		return err
	}
	for _, p := range slices.Concat(slices.Collect(maps.Values(config.Source)), slices.Collect(maps.Values(config.Registries))) {
		for _, value := range []*string{&p.Registry, &p.Index} {
			s.addMirrors(*value)
			*value = address.ReplaceAllStringFunc(*value, func(a string) string { return splitLogin(a).URL })
		}
	}
	s.cargo, err = toml.Marshal(config)
	return err
}

func (s *settings) addMirrors(value string) {
	for _, a := range address.FindAllString(value, -1) {
		r := splitLogin(a)
		r.URL = strings.TrimSuffix(strings.TrimSuffix(r.URL, "/"), "/simple") // Python's files lie beside the index
		s.mirrors = append(s.mirrors, r)
	}
}

// splitLogin takes the login out of an address. A malformed one gives no URL.
func splitLogin(address string) Registry {
	u, err := url.Parse(address)
	if err != nil {
		return Registry{}
	}
	r := Registry{User: u.User.Username()}
	r.Token, _ = u.User.Password()
	u.User = nil
	r.URL = u.String()
	return r
}

package process

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// NetworkVariables lead through a company's proxy and name its certificates.
var NetworkVariables = strings.Fields(`
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO GIT_SSL_CAPATH`)

// Inherit returns those of the daemon's variables that are named and set.
func Inherit(names ...[]string) []string {
	var env []string
	for _, name := range slices.Concat(names...) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

var toolchainHomes = [][2]string{
	{"RUSTUP_HOME", ".rustup"}, {"PYENV_ROOT", ".pyenv"}, {"RBENV_ROOT", ".rbenv"}, {"NVM_DIR", ".nvm"},
	{"VOLTA_HOME", ".volta"}, {"ASDF_DATA_DIR", ".asdf"}, {"MISE_DATA_DIR", ".local/share/mise"},
}

// ToolchainHomes returns the variables that name the operator's version managers'
// directories, which they would look for in a private home unless told.
func ToolchainHomes() (env []string) {
	for _, t := range toolchainHomes {
		dir := os.Getenv(t[0])
		if home := os.Getenv("HOME"); dir == "" && home != "" {
			dir = filepath.Join(home, t[1])
		}
		if _, err := os.Stat(dir); err == nil {
			env = append(env, t[0]+"="+dir)
		}
	}
	return env
}

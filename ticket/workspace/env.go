package workspace

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// networkVariables lead through a company's proxy and name its certificates.
var networkVariables = strings.Fields(`
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO GIT_SSL_CAPATH`)

// hostVariables are what the host's git needs besides.
var hostVariables = strings.Fields(`
	PATH TMPDIR DEVELOPER_DIR GIT_EXEC_PATH GIT_SSL_CERT GIT_SSL_KEY GIT_PROXY_SSL_CAINFO GIT_HTTP_PROXY_AUTHMETHOD`)

// sshVariables are passed only for a remote that is not reached over HTTP.
var sshVariables = strings.Fields(`HOME USER LOGNAME SSH_AUTH_SOCK GIT_SSH GIT_SSH_COMMAND GIT_SSH_VARIANT`)

// workerVariables say where toolchains and package registries are. Caches and
// whatever may hold a login, such as GOPATH and CARGO_HOME, are left to default
// to the private home.
var workerVariables = strings.Fields(`
	PATH USER LOGNAME TZ LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_NUMERIC LC_TIME
	CC CXX PKG_CONFIG_PATH DEVELOPER_DIR SDKROOT JAVA_HOME DOTNET_ROOT ANDROID_HOME
	GOROOT GOTOOLCHAIN GOFLAGS GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB
	NODE_EXTRA_CA_CERTS NPM_CONFIG_REGISTRY npm_config_registry NPM_CONFIG_CAFILE npm_config_cafile COREPACK_NPM_REGISTRY
	PYENV_VERSION REQUESTS_CA_BUNDLE PIP_CERT PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX
	RUSTUP_TOOLCHAIN CARGO_HTTP_CAINFO`)

// toolchainHomes are version managers' directories, which they would look for
// in the private home unless told.
var toolchainHomes = [][2]string{
	{"RUSTUP_HOME", ".rustup"}, {"PYENV_ROOT", ".pyenv"}, {"RBENV_ROOT", ".rbenv"}, {"NVM_DIR", ".nvm"},
	{"VOLTA_HOME", ".volta"}, {"ASDF_DATA_DIR", ".asdf"}, {"MISE_DATA_DIR", ".local/share/mise"},
}

// login matches the user and password in a URL, or in a proxy's bare address.
var login = regexp.MustCompile(`(://)[^/\s]*@|^[^/\s]*:[^/\s]*@`)

// inherit returns those of the daemon's variables that are named and set.
func inherit(names ...[]string) []string {
	var env []string
	for _, name := range slices.Concat(names...) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// hostEnv returns the environment of git in a mirror.
func hostEnv() []string {
	env := inherit(hostVariables, networkVariables)
	if file := os.Getenv("SSL_CERT_FILE"); file != "" && os.Getenv("GIT_SSL_CAINFO") == "" {
		env = append(env, "GIT_SSL_CAINFO="+file) // trust what the daemon's own client trusts
	}
	return env
}

// workerEnv returns what workers get of the daemon's environment, and the names
// of the variables that a login was taken out of.
func workerEnv() (env, stripped []string) {
	env = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", "TERM=dumb", "PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0"}
	for _, entry := range inherit(workerVariables, networkVariables) {
		name, value, _ := strings.Cut(entry, "=")
		clean := login.ReplaceAllString(value, "$1")
		if clean != value {
			stripped = append(stripped, name)
		}
		env = append(env, name+"="+clean)
	}
	for _, t := range toolchainHomes {
		dir := os.Getenv(t[0])
		if home := os.Getenv("HOME"); dir == "" && home != "" {
			dir = filepath.Join(home, t[1])
		}
		if _, err := os.Stat(dir); err == nil {
			env = append(env, t[0]+"="+dir)
		}
	}
	return env, stripped
}

// lastWins drops each entry that a later one overrides, so that a Runner needn't.
func lastWins(env []string) []string {
	var out []string
	seen := map[string]bool{}
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name], out = true, append(out, entry)
		}
	}
	slices.Reverse(out)
	return out
}

package workspace

import (
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket/internal/process"
)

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

// login matches the user and password in a URL, or in a proxy's bare address.
var login = regexp.MustCompile(`(://)[^/\s]*@|^[^/\s]*:[^/\s]*@`)

// workerEnv returns what workers get of the daemon's environment, and the names
// of the variables that a login was taken out of.
func workerEnv() (env, stripped []string) {
	env = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", "TERM=dumb", "PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0"}
	for _, entry := range process.Inherit(workerVariables, process.NetworkVariables) {
		name, value, _ := strings.Cut(entry, "=")
		clean := login.ReplaceAllString(value, "$1")
		if clean != value {
			stripped = append(stripped, name)
		}
		env = append(env, name+"="+clean)
	}
	return append(env, process.ToolchainHomes()...), stripped
}

// lastWins drops each entry that a later one overrides, so that a Runner needn't.
func lastWins(env []string) []string {
	var out []string
	seen := map[string]bool{}
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name] = true
			out = append(out, entry)
		}
	}
	slices.Reverse(out)
	return out
}

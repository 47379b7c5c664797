// Package integration describes a service to the daemon. One [Integration] gives
// it a section of the configuration file, lists under policy, secrets, and a
// part in run, doctor, init and replay. A program passes its own to cli.Options
// or config.Loader. The built-in ones are made the same way, in the sub-packages.
//
// Every key in this package is relative to the section: "url", not "desk.url".
package integration

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
)

// Integration is one service. Name and New are required.
type Integration struct {
	// Name is that of its section, of its lists under policy, and of its Source.
	Name string
	// New returns a pointer to an empty struct, whose yaml tags name the keys. A
	// field is a string, a bool, a positive int, an encoding.TextUnmarshaler such
	// as [Duration], or a struct, pointer, slice or string-keyed map of those.
	New func() Section
	// Forge is what messages call a service that hosts the repositories under its
	// "repositories" key.
	Forge string

	// Rows are those of its admission table. The default is source.ScopeDefault.
	Rows []string
	// Account and ChatID check one entry of its lists, and return its normal
	// form. An error completes the sentence "the entry is ...", and
	// source.Permanent adds the fix. Nil takes any entry.
	Account, ChatID func(entry string) (string, error)

	Flags []Flag
	// Init asks the init command's questions. If it sets nothing, the file that
	// is written has no such section.
	Init func(ctx context.Context, in Interview) error
	// ChatChoices are the answers to init's question about a chat that choose this
	// service. With any, Init is required and runs only when chosen. The section
	// then has the keys base_url and chats, which init fills in, and should be a
	// [ChatService].
	ChatChoices []string
}

// Section is an Integration's part of the file. It may also be an [Examiner] and
// a [ChatService]. Its methods are called only if the file or a flag sets it.
type Section interface {
	// Check fills in defaults, normalizes values and reports mistakes. It reads
	// neither the environment nor the network, and runs again on each reload.
	Check(c Checker) Description
	// Build makes the adapter. It calls no service and writes no file.
	Build(env Env) (Adapter, error)
}

// Checker collects a Section's mistakes, each with its line. A method that takes
// a value's address leaves there the fallback, or the value's normal form.
type Checker interface {
	// Has reports whether the file itself sets key. The key "" is the section.
	Has(key string) bool
	// Fail reports a mistake. Put values in it with Quote.
	Fail(key, problem, fix string)
	// Quote quotes a value, unless it may be a secret in the wrong place.
	Quote(value string) string
	// Secret checks the name of an environment variable and, if there is one,
	// declares that the service needs it.
	Secret(variable *string, s Secret)
	// URL checks a web address, and drops its final slash.
	URL(key string, address *string, fallback string)
	// Path makes a path absolute, from the file's folder.
	Path(key string, path *string)
	// Reserved reports whether path is the folder of the file, the state or the prompts.
	Reserved(path string) bool
	// Repository checks that a name, if there is one, is a configured repository's.
	Repository(key string, name *string)
}

// Secret is a key that names an environment variable.
type Secret struct {
	Key string
	// Variable is the one that is meant when the file names none.
	Variable string
	// Holds completes the sentence "Export it with ...".
	Holds string
	// Secondary reports that doctor and init can sign in without it.
	Secondary bool
}

// Description is what the daemon must know of a checked Section. The zero value
// is a service with nothing more to say.
type Description struct {
	// Off reports that the Section sets nothing up after all.
	Off bool
	// Repositories are those that the Adapter's Forge hosts: the Section's own
	// slice. A name that an earlier Integration has too is changed in place, to
	// "NAME:owner/name", and its Threads and Forge then go by that.
	Repositories []string
	// Watch, for a Section that takes "owner/*", adds one of those by name, and
	// returns the new Repositories.
	Watch func(name string) []string
	// Chats is the Section's "chats" key, which is then checked in place. Each is
	// a row of the admission table.
	Chats []Chat
	// Private are paths that workers must not see.
	Private []string
	// Listen holds, by key, the addresses that its Services listen on.
	Listen map[string]string
	// HowToAsk is printed after who may ask, and FirstRequest at the end of init.
	HowToAsk, FirstRequest string
}

// Chat is one group or channel that the agent listens to.
type Chat struct {
	ID string `yaml:"id"`
	// Repository is where the chat's requests go. A public repository takes a
	// chat's requests only when it is named here.
	Repository string `yaml:"repository"`
}

// Env is what a Section is given to reach its service.
type Env struct {
	// Secret reads a declared secret, and adds it to Secrets. Its error names the
	// key's line, and says what to export.
	Secret func(key string) (string, error)
	// Secrets are kept out of all that the engine stores or shows.
	Secrets *policy.Secrets
	Getenv  func(name string) string
	// Mistake returns an error that names the line of key.
	Mistake func(key, problem, fix string) error
	// Policy returns the one in force, which changes with each reload.
	Policy func() policy.Policy
	// HTTPClient may be nil, for the adapter's own default.
	HTTPClient *http.Client
	Logger     *slog.Logger
}

// Adapter is what a Section adds to an engine.
type Adapter struct {
	// Source is required, and has the Integration's name. If it is a
	// source.Archive, replay --history reads its past.
	Source   source.Source
	Channel  deliver.Channel
	Forge    deliver.Forge
	Services []superagent.Service
}

// Loopback reports whether a web address is on this machine, as a test server's is.
func Loopback(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(u.Hostname())
	return err == nil && ip.IsLoopback()
}

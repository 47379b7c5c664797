package github

import (
	"net/http"
	"regexp"
	"strings"
)

// tokenKind decides what a refusal means, and what can be done about it.
type tokenKind int

const (
	classicToken tokenKind = iota // it has scopes, and reaches whatever its account does
	fineGrainedToken
	appToken
)

// kindKey is the context key under which a response's request tells its kind of token.
type kindKey struct{}

func kindOf(token string) tokenKind {
	switch {
	case strings.HasPrefix(token, "github_pat_"):
		return fineGrainedToken
	case strings.HasPrefix(token, "ghs_"), strings.HasPrefix(token, "ghu_"):
		return appToken
	}
	return classicToken
}

// How GitHub's refusal for a missing permission ends, by the kind of token.
const (
	refusedToToken = "not accessible by personal access token"
	refusedToApp   = "not accessible by integration"
)

// refusedKind returns the kind of token that an answer refuses.
func refusedKind(resp *http.Response, message string) tokenKind {
	switch {
	case strings.Contains(message, refusedToToken):
		return fineGrainedToken
	case strings.Contains(message, refusedToApp):
		return appToken
	case resp.Request == nil:
		return classicToken
	}
	kind, _ := resp.Request.Context().Value(kindKey{}).(tokenKind)
	return kind
}

// Permissions as GitHub's X-Accepted-GitHub-Permissions header spells them.
const (
	readActions   = "actions=read"
	readChecks    = "checks=read"
	readStatuses  = "statuses=read"
	writeContents = "contents=write"
	writeIssues   = "issues=write"
	writePulls    = "pull_requests=write"
)

// settingNames spells permissions as GitHub's settings pages do.
var settingNames = strings.NewReplacer(
	"actions", "Actions", "checks", "Checks", "contents", "Contents", "issues", "Issues", "metadata", "Metadata",
	"pull_requests", "Pull requests", "statuses", "Commit statuses", "workflows", "Workflows",
	"=read", ": read", "=write", ": read and write", ", ", " and ", ",", " and ", "; ", ", or ", ";", ", or ",
)

// fixPermission says how this kind of token comes by a permission, which is ""
// if GitHub named none.
func (k tokenKind) fixPermission(permission string) string {
	setting := settingNames.Replace(permission)
	switch {
	case k == classicToken:
		return "Give the token's account write access to the repository, and the token the scope repo."
	case permission == "":
		return fixPermissions
	case k == appToken:
		return "In the App's settings add " + setting + ", then accept the change on its installation."
	case permission == readChecks:
		return "A fine-grained token can't be given that; to read check runs, use a classic token with the scope repo, or a GitHub App."
	case permission == readActions, permission == readStatuses:
		return "Give the token Actions: read and Commit statuses: read."
	}
	return "Give the token " + setting + ". Its resource owner must be the repository's owner, and its repository access must include this one."
}

// fixReach says how this kind of token comes to reach a repository.
func (k tokenKind) fixReach() string {
	switch k {
	case fineGrainedToken:
		return "Check the name. A fine-grained token can't reach a repository unless the repository's owner is the token's resource owner, " +
			"has approved it where that is required, and the repository is selected in it; " +
			"where your account is only a collaborator, use a classic token with the scope repo."
	case appToken:
		return "Check the name, that it wasn't deleted, and that the App is installed on the repository."
	}
	return "Check the name, that it wasn't deleted, that the token's account has access to the repository, and that the token has the scope repo."
}

// fixSSO returns the fix for a refusal by an organization's single sign-on, or
// "" if the answer is none.
func fixSSO(header http.Header) string {
	challenge, required := strings.CutPrefix(header.Get("X-GitHub-SSO"), "required")
	if !required {
		return ""
	}
	if _, link, _ := strings.Cut(challenge, "url="); webURLPattern.MatchString(link) {
		return "Authorize the token for the organization's single sign-on at " + link
	}
	return "Authorize the token for the organization's single sign-on, under Configure SSO in the token's settings."
}

var webURLPattern = regexp.MustCompile(`^https?://[!-~]+$`)

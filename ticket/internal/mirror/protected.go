package mirror

import (
	"regexp"
	"slices"
	"strings"
)

const (
	anyFolder = `(.*/)?`
	yamlFile  = `\.ya?ml`
	// variant matches the rest of names such as azure-pipelines-nightly.yml.
	variant = `([._-][^/]*)?`
)

// protectedExamples stand for all protected paths in what a worker is told.
var protectedExamples = []string{workflowsDir + "/", ".github/actions/", ".gitlab-ci.yml", "CODEOWNERS"}

// protectedPaths matches what decides which code runs with a repository's
// secrets, and who must review it. Any service may build any remote, so all of
// them count everywhere. A folder also matches by itself, since a link in its
// place would change what it holds.
var protectedPaths = regexp.MustCompile(`(?is)^(` + strings.Join([]string{
	// Forges, with their own CI.
	`\.(github|gitea|forgejo)(/(workflows|actions)(/.*)?)?`,
	`\.gitlab(/ci(/.*)?|/[^/]*` + yamlFile + `)?`,
	anyFolder + `[^/]*\.gitlab-ci` + variant + yamlFile,
	`bitbucket-pipelines` + yamlFile,
	anyFolder + `\.?azure-pipelines?` + variant + yamlFile,
	`\.?vsts-ci` + yamlFile,
	`\.(azuredevops|ado)(/.*` + yamlFile + `)?`,
	`\.onedev-buildspec` + yamlFile,
	`((\.github|\.gitea|\.forgejo|\.gitlab|\.bitbucket|docs)/)?codeowners`,

	// Services that read a folder.
	`\.(azure-pipelines|buildkite|builds|circleci|evergreen|gitlab-ci|harness|jenkins|pipelines|prow|semaphore|teamcity|tekton|woodpecker)(/.*)?`,
	`(\.?zuul\.d|bamboo-specs)(/.*)?`,

	// Services that read a file.
	anyFolder + `([^/]*\.)?jenkinsfile`,
	anyFolder + `(?-i:Jenkinsfile)[._-][^/]*`,
	anyFolder + `(cloudbuild|buildspec)` + variant + `\.(ya?ml|json)`,
	`\.(travis|drone|woodpecker|cirrus)` + variant + `\.(ya?ml|jsonnet|star|starlark)`,
	`\.?(appveyor|bitrise|buddy|buildkite|codefresh|codemagic|screwdriver|zuul)` + yamlFile,
	`\.(build|cnb|prow|taskcluster|vela)` + yamlFile,
	`buildkite(\.json|/pipeline[^/]*)`,
}, "|") + `)$`)

// proseExtensions mark a page about a service, such as docs/Jenkinsfile.md.
var proseExtensions = []string{".md", ".rst", ".adoc", ".html"}

// protected reports whether only Config.AllowWorkflows lets a worker change path.
func protected(path string) bool {
	prose := slices.ContainsFunc(proseExtensions, func(ext string) bool { return strings.HasSuffix(path, ext) })
	if prose && !strings.HasPrefix(path, ".") {
		return false
	}
	return protectedPaths.MatchString(path)
}

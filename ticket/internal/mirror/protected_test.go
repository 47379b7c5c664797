package mirror

import (
	"strings"
	"testing"
)

func TestProtectedPaths(t *testing.T) {
	for path := range strings.FieldsSeq(`
		.github .github/workflows .GitHub/Workflows/ci.yml .github/workflows/triage.md .github/actions/setup/index.js
		.gitea/workflows/ci.yaml .forgejo/workflows/ci.yml .forgejo/actions/x/action.yml
		.gitlab-ci.yml ci/test.gitlab-ci.yml .gitlab/ci/rules.yml .gitlab-ci/test.yml bitbucket-pipelines.yml
		.circleci/config.yml .circleci Jenkinsfile services/api/Jenkinsfile ci/Jenkinsfile.release deploy.Jenkinsfile
		.buildkite/pipeline.yml .buildkite/hooks/pre-command buildkite.yml buildkite/pipeline.yaml
		azure-pipelines.yml eng/azure-pipelines-nightly.yaml .azure-pipelines/a.yml .azuredevops/pipelines/a.yml
		.travis.yml .drone.yml .drone.star .drone.jsonnet .woodpecker.yaml .woodpecker/test.yml appveyor.yml .appveyor.yml
		.cirrus.yml .semaphore/semaphore.yml .teamcity/settings.kts .tekton/pull.yaml .builds/alpine.yml .build.yml
		cloudbuild.yaml api/cloudbuild-prod.json buildspec.yml bitrise.yml codemagic.yaml zuul.d/jobs.yaml
		CODEOWNERS docs/CODEOWNERS .github/CODEOWNERS .gitlab/CODEOWNERS .gitea/CODEOWNERS .forgejo/CODEOWNERS .bitbucket/CODEOWNERS`) {
		if !protected(path) {
			t.Errorf("%s is not protected", path)
		}
	}
	if !protected(".github/workflows/a\nb.yml") {
		t.Error("a line break in a name lifts the protection")
	}
	for path := range strings.FieldsSeq(`
		.github/workflows.md .github/ISSUE_TEMPLATE/bug.yml .github/pull_request_template.md .gitlab/issue_templates/bug.md
		.azuredevops/pull_request_template.md docs docs/Jenkinsfile.md parser/jenkinsfile.go codeowners.go testdata/CODEOWNERS
		testdata/.github/workflows/ci.yml build.yml builds/a.yml pipelines/etl.py Makefile .golangci.yaml action.yml`) {
		if protected(path) {
			t.Errorf("%s is protected", path)
		}
	}
}

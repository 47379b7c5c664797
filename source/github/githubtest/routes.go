package githubtest

// endpoints is the REST API. The first match answers.
var endpoints = []endpoint{
	on("GET /rate_limit", getRateLimit),
	on("GET /user", getViewer),
	on("GET /user/{id}", getUser),
	on("GET /users/{name}", getUser),

	on("GET /app", getApp),
	on("POST /app/installations/{id}/access_tokens", taking(createInstallationToken)),
	on("GET /repos/{repo}/installation", getInstallation),

	on("GET /repos/{repo}", getRepo),
	on("GET /repos/{repo}/branches", listBranches),
	on("GET /repos/{repo}/branches/{name}", getBranch),
	on("GET /repos/{repo}/rules/branches/{name}", listRules),
	on("GET /repos/{repo}/collaborators/{name}/permission", getPermission),
	on("GET /repos/{repo}/contents/{name}", getContents),

	on("GET /repos/{repo}/issues", listIssues),
	on("POST /repos/{repo}/issues", taking(createIssue)),
	on("GET /repos/{repo}/issues/{issue}", getIssue),
	on("PATCH /repos/{repo}/issues/{issue}", taking(updateIssue)),
	on("GET /repos/{repo}/issues/events", listRepoEvents),
	on("GET /repos/{repo}/issues/{issue}/events", listIssueEvents),
	on("GET /repos/{repo}/issues/comments", listRepoComments),
	on("GET /repos/{repo}/issues/comments/{id}", getComment),
	on("PATCH /repos/{repo}/issues/comments/{id}", taking(updateComment)),
	on("GET /repos/{repo}/issues/{issue}/comments", listIssueComments),
	on("POST /repos/{repo}/issues/{issue}/comments", taking(createComment)),

	on("GET /repos/{repo}/issues/{issue}/reactions", listReactions(issueTarget)),
	on("POST /repos/{repo}/issues/{issue}/reactions", createReaction(issueTarget)),
	on("GET /repos/{repo}/issues/comments/{id}/reactions", listReactions(commentTarget)),
	on("POST /repos/{repo}/issues/comments/{id}/reactions", createReaction(commentTarget)),
	on("GET /repos/{repo}/pulls/comments/{id}/reactions", listReactions(inlineTarget)),
	on("POST /repos/{repo}/pulls/comments/{id}/reactions", createReaction(inlineTarget)),

	on("GET /repos/{repo}/pulls", listPulls),
	on("POST /repos/{repo}/pulls", taking(createPull)),
	on("GET /repos/{repo}/pulls/{pull}", getPull),
	on("PATCH /repos/{repo}/pulls/{pull}", taking(updateIssue)),
	on("PUT /repos/{repo}/pulls/{pull}/merge", taking(mergePull)),
	on("GET /repos/{repo}/pulls/{pull}/commits", listPullCommits),
	on("GET /repos/{repo}/pulls/{pull}/requested_reviewers", listReviewers),
	on("POST /repos/{repo}/pulls/{pull}/requested_reviewers", taking(requestReviewers)),

	on("GET /repos/{repo}/pulls/{pull}/reviews", listReviews),
	on("GET /repos/{repo}/pulls/{pull}/reviews/{id}", getReview),
	on("GET /repos/{repo}/pulls/{pull}/reviews/{id}/comments", listReviewComments),
	on("GET /repos/{repo}/pulls/comments", listInline),
	on("GET /repos/{repo}/pulls/comments/{id}", getInline),
	on("GET /repos/{repo}/pulls/{pull}/comments", listInline),
	on("POST /repos/{repo}/pulls/{pull}/comments", taking(createInline)),
	on("POST /repos/{repo}/pulls/{pull}/comments/{id}/replies", taking(createInline)),

	on("GET /repos/{repo}/commits/{name}/check-runs", listCheckRuns),
	on("GET /repos/{repo}/commits/{name}/status", getCombinedStatus),
	on("GET /repos/{repo}/check-runs/{id}", getCheckRun),
	on("GET /repos/{repo}/actions/runs", listRuns),
	on("GET /repos/{repo}/actions/runs/{id}/jobs", listJobs),
	on("GET /repos/{repo}/actions/jobs/{id}/logs", redirectToLog),
}

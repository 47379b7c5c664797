package githubtest

// node is something that GraphQL can look up by id.
type node interface {
	post() *Post
	visible() bool
}

func serveGraphQL(*call) reply { return notFound() }

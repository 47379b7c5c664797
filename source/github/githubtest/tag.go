package githubtest

// Tag puts an annotated tag on a revision, in place of any tag with that name.
func (r *Repo) Tag(name, rev string) error {
	_, err := r.git("-c", "user.name="+r.owner.login, "-c", "user.email="+r.owner.login+"@example.com", "tag", "--force", "--message="+name, "--", name, rev)
	return err
}

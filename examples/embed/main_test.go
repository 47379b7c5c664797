package main

func Example() {
	main()
	// Output:
	// u1: accept, since it reports a fault
	// Mandate: The export drops its last row.
	// u2: ignore, since the sender is not on the allow list (default.unlisted_addressed is ignore)
	// Held back: The announcement holds a commit hash. That belongs in the pull request's body.
}

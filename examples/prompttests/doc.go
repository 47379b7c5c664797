// Package prompttests shows a team testing its policy and prompts with go test.
//
// The test replays testdata/replies.json, so it needs no network and no key. The
// replies here come from a scripted model, and say nothing about a real one. To
// record those of the model in testdata/superagent.yaml:
//
//	go test ./examples/prompttests -record
//
// Add -scripted to renew the scripted replies after a built-in prompt changes.
package prompttests

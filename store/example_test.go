package store_test

import (
	"fmt"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/store"
)

// A stored roster turns a policy's chats into people.
func ExampleState_Resolve() {
	state := store.State{Rosters: []store.Roster{{Source: "chat", Chat: "dev", Members: []string{"u2"}}}}
	team := policy.Policy{Sources: map[string]policy.Access{"chat": {Allow: []string{"u1"}, AllowChats: []string{"dev"}}}}
	fmt.Println(state.Resolve(team).Sources["chat"].Allow)
	// Output: [u1 u2]
}

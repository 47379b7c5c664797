package main

func Example() {
	main()
	// Output:
	// mail 1, would accept: invoice
	// mail 2, would accept: password
	// mail 3, left to people: no enabled rule matches
}

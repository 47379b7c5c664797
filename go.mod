module github.com/superagent/superagent

go 1.26.0

LIBRARIES := ./prompts ./source ./policy ./eval ./ticket ./deliver ./store ./superagent
TEST_ENV  := $(CURDIR)/.cache/test.env
LINT      := $(CURDIR)/.cache/bin/golangci-lint
WITH_ENV  := set -a && . $(TEST_ENV) && set +a &&

.PHONY: build install demo test check lint soak live bench outside dist setup

# Builds the binaries into bin/.
build:
	go build -o bin/ ./cmd/...

# Installs superagent with go install, and the sandbox if it is missing. It says
# what to do if the shell won't find the binary.
install:
	@.ci/apt bwrap bubblewrap || echo 'Workers need bubblewrap: see docs/sandbox.md.'
	go install ./cmd/superagent
	@binary=$$(go list -f '{{.Target}}' ./cmd/superagent) && echo "Installed $$binary." && \
	if ! [ "$$(command -v superagent)" -ef "$$binary" ]; then \
		echo "For your shell to find it, run this and add it to your profile:"; \
		echo "  export PATH=\"$${binary%/*}:\$$PATH\""; \
	fi

# Runs the main job against bundled test servers. It needs no account, and spends no money.
demo:
	@.ci/apt bwrap bubblewrap || echo 'Workers need bubblewrap: see docs/sandbox.md.'
	go run ./cmd/superagent demo $(DEMO)

# Installs what the tests need, then runs them with the race detector.
test: setup check
	$(WITH_ENV) go test -race -parallel 6 -timeout 18m ./...
	go test -run FuzzCost ./source/... ./deliver/... ./ticket/internal/mirror

# Type-checks everything, and shows that the library packages need no cgo.
check:
	go build ./...
	go vet ./...
	CGO_ENABLED=0 go build $(LIBRARIES)
	CGO_ENABLED=0 GOOS=darwin go vet -gcflags='all=-N -l -dwarf=false' ./cmd/superagent ./cmd/superagent-fleet

lint:
	.ci/golangci-lint $(LINT)
	$(LINT) run ./...

# Kills the daemon 200 times under load and faults, which "make test" does 12 times.
# Then it kills the daemon and a real Gitea 30 times each.
soak:
	.ci/apt bwrap bubblewrap
	.ci/setup gitea
	$(WITH_ENV) go test -count=1 -v -timeout 45m -run TestSoak ./cmd/superagent -kills 200 -gitea-kills 60

# Runs the forge conformance suite against github.com or a Gitea, and says what it needs for that.
live:
	go test -count=1 -v -timeout 30m -run TestLive ./deliver/forgetest -live

# Measures the figures in docs/performance.md, in about half an hour.
bench:
	.ci/apt bwrap bubblewrap
	.ci/setup acp-agents
	.ci/bench-node
	$(WITH_ENV) go test -count=1 -v -timeout 60m ./cmd/internal/bench -measure
	go test -run '^$$' -bench WebhookToReaction -benchtime 500x ./cmd/superagent
	go test -run '^$$' -bench Command ./ticket/sandbox

# Uses the last commit from a module, and the release binary, outside the checkout.
outside:
	.ci/outside

# Builds release binaries for this machine into dist/.
dist:
	go build -trimpath -ldflags='-s -w' -o dist/ ./cmd/...

setup:
	.ci/setup

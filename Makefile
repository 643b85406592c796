PREFIX ?= /usr/local
PROGRAMS := orchctl orch-master orch-minion
LINTER := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
BIOME := @biomejs/biome@2.6.12
TYPESCRIPT := typescript@7.1.2
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),go run $(LINTER))
# Its cache holds absolute paths, and gives false findings when checkouts share one.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache

# The programs are static, and building them needs only Go.
export CGO_ENABLED := 0
# Property tests draw the same cases each time. With 0 they draw new ones.
export RAPID_SEED ?= 1

.PHONY: build demo demo-up test test-race test-race-core test-cluster fuzz lint bench generate install clean help bin/demo

build: ## Build the three programs into bin/
	go build -o bin/ ./cmd/...

bin/demo: build
	go build -o $@ ./deploy/demo

demo: bin/demo ## Update a fleet of five real minions on loopback, and clean up
	@bin/demo

demo-up: bin/demo ## The same, and leave the fleet up to play with
	@bin/demo up

test: ## Run every test that needs no root
	go test -timeout 20m ./...

test-race: ## The same with the race detector, in the programs too; needs a C compiler
	CGO_ENABLED=1 go test -race -p 1 -timeout 60m ./...

CORE := ./internal/rpc/... $(addprefix ./master/internal/,bus/... store fleet jobs runs content reviews notify) \
	$(addprefix ./minion/internal/,uplink work cache journal engine undo)
test-race-core: ## The race detector on the tests of the bus, the store, jobs and runs
	CGO_ENABLED=1 go test -race $(CORE)

test-cluster: ## Test a cluster of masters: elections, takeovers and repair
	go test -tags chaos -count 1 -run '^TestCluster' ./test/e2e

FUZZTIME ?= 20s
# `go test -fuzz` would also follow the coverage of NATS, whose timers make every input look new.
# Go's fuzzer at times reports its own time limit as a failure. So a target that fails and saves no input is run once more.
fuzz: ## Run each fuzz target for FUZZTIME (default 20s); their seeds also run in `make test`
	@for dir in $$(git grep -l '^func Fuzz' -- '*_test.go' | xargs dirname | sort -u); do \
		go test -c -gcflags='orch/...=-d=libfuzzer' -o bin/fuzz.test "./$$dir" || exit; \
		fuzz() (cd "$$dir" && "$(CURDIR)/bin/fuzz.test" -test.run '^$$' -test.fuzz "^$$name$$" -test.fuzztime $(FUZZTIME) \
			-test.fuzzminimizetime 20x -test.fuzzcachedir "$(CURDIR)/bin/fuzz-corpus/$$dir"); \
		for name in $$(bin/fuzz.test -test.list '^Fuzz'); do echo "$$dir: $$name"; \
			fuzz || { [ -z "$$(git ls-files --others "$$dir/testdata")" ] && fuzz; } || exit; \
		done; done

lint: ## Run golangci-lint with go vet's checks, shellcheck, ruff, mypy, and Biome and tsc, which need Node.js
	$(GOLANGCI_LINT) run
	shellcheck .ci/run $$(find deploy states test -name '*.sh')
	cd internal/salt/python/runtime && ruff check --no-cache . && ruff format --no-cache --check . && mypy --strict --cache-dir=/dev/null .
	cd master/internal/web && npx --yes $(BIOME) lint --error-on-warnings && npx --yes --package $(TYPESCRIPT) tsc -p .

bench: ## Measure the figures of docs/performance.md (ONLY=Goal runs the goals; FLEET=2000 makes the largest fleet smaller)
	go test -run '^$$' -bench '$(or $(ONLY),.)' -benchtime 1x -timeout 2h ./test/bench -fleet $(or $(FLEET),10000)

generate: ## Regenerate the protobuf code, the catalog, the man pages and the generated parts of docs/reference
	go generate ./...

install: build ## Install the programs with their systemd units, man pages and completions under PREFIX (default /usr/local)
	install -D -t $(DESTDIR)$(PREFIX)/bin $(addprefix bin/,$(PROGRAMS))
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib/systemd/system deploy/systemd/*.service
	install -D -m 644 deploy/systemd/orch-master.sysusers $(DESTDIR)$(PREFIX)/lib/sysusers.d/orch-master.conf
	deploy/package/share.sh bin $(DESTDIR)$(PREFIX)/share

clean: ## Remove what was built
	rm -rf bin dist

help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1|\2/p' $(MAKEFILE_LIST) | awk -F '|' '{ printf "%-15s %s\n", $$1, $$2 }'

include test/lab/lab.mk
include deploy/package.mk
include test/chaos/chaos.mk

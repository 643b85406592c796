CHAOS_SEED ?= 1
CHAOS_UPDATES ?= 200
CHAOS_FLEETS ?= 4
CHAOS_FOR ?= 2h

.PHONY: chaos

chaos: ## Update fleets of three masters and 20 minions 200 times, each under a seeded fault
	go test -tags chaos -count 1 -run '^TestCluster' ./test/e2e
	go test -tags chaos -count 1 -v -timeout 0 -parallel $(CHAOS_FLEETS) ./test/chaos -strict -minions 20 \
		-seed $(CHAOS_SEED) -updates $(CHAOS_UPDATES) -fleets $(CHAOS_FLEETS) -for $(CHAOS_FOR)

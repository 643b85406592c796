CHAOS_SEED ?= 1
CHAOS_UPDATES ?= 200
CHAOS_FLEETS ?= 4
CHAOS_FOR ?= 2h

.PHONY: chaos chaos-e2e chaos-updates chaos-short

chaos: chaos-e2e chaos-updates ## Run the slow tests, and update fleets of three masters and 20 minions 200 times, each under a seeded fault

# These mostly wait, for an election or for a slow link.
chaos-e2e:
	go test -tags chaos -count 1 -timeout 30m -parallel 6 -run '^Test(Cluster|Stress)' ./test/e2e ./master/internal/store/logfiles

# The namespaces let any user mount the small disks, which end with the test.
# One thread for each of a hundred processes keeps them from spinning against each other.
chaos-updates:
	go test -tags chaos -count 1 -v -timeout 0 -parallel $(CHAOS_FLEETS) -exec 'env GOMAXPROCS=1 unshare --map-root-user --mount' ./test/chaos \
		-strict -disks -minions 20 -seed $(CHAOS_SEED) -updates $(CHAOS_UPDATES) -fleets $(CHAOS_FLEETS) -for $(CHAOS_FOR)

chaos-short: ## The updates alone, in two minutes: six faults, on fleets of four minions
	go test -tags chaos -count 1 -v -timeout 20m -parallel 2 ./test/chaos -seed $(CHAOS_SEED)

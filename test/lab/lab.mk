# The lab needs root; see CONTRIBUTING.md.
LAB ?= dev
NODES ?= n1 n2 n3
# How many clusters run at once. Each needs about a core.
CLUSTERS ?= 2

.PHONY: bin/lab/lab lab-up lab-down lab-test lab-sites lab-salt lab-bench lab-k8s lab-lifecycle lab-kernel

bin/lab/lab:
	go build -tags lab -o $@ ./test/lab/cmd/lab

lab-up: bin/lab/lab ## Start plain nodes (LAB=name NODES='n1 n2')
	bin/lab/lab up $(LAB) $(NODES)
	@echo "Enter a node with: bin/lab/lab exec $(LAB) $(firstword $(NODES))"

lab-down: bin/lab/lab ## End that lab and remove all that it made
	bin/lab/lab down $(LAB)

lab-test: ## Test the system modules, the packages and reboots on real nodes
	go test -tags lab -count 1 -parallel 3 -timeout 15m ./test/lab

lab-sites: ## Test modules against PostgreSQL, Docker, pip and the like (needs micromamba; ONLY=Apt runs one test)
	go test -tags lab,sites -count 1 -parallel 2 -timeout 1h -run '^TestSites$(ONLY)' ./test/lab

lab-salt: ## Move a site from a real Salt master (needs micromamba, and Salt's programs in the folder ORCH_LAB_SALT)
	go test -tags lab,sites -count 1 -timeout 30m -run '^TestMovingFromSalt' ./test/lab

lab-bench: ## Time a realistic highstate beside CFEngine, Puppet, Ansible and the Salt in ORCH_LAB_SALT (needs micromamba; ONLY='orch|Puppet' runs some)
	go test -tags lab,sites -run '^$$' -bench Highstate -benchtime 1x -timeout 1h ./test/lab -tools '$(ONLY)'

lab-k8s: ## Install and update Kubernetes clusters (needs micromamba; ONLY=Drain runs one test)
	go test -tags lab,k8s -count 1 -parallel $(CLUSTERS) -timeout 3h -v -run '^TestKubernetes$(ONLY)' ./test/lab

lab-lifecycle: ## Adopt clusters, and replace their nodes (the same)
	go test -tags lab,k8s -count 1 -parallel $(CLUSTERS) -timeout 3h -v -run '^TestLifecycle$(ONLY)' ./test/lab

lab-kernel: ## Reboot a worker into a new kernel, and test SELinux, in qemu (needs micromamba; ONLY=WithSELinux runs one test)
	go test -tags lab,k8s -count 1 -timeout 1h -v -run '^TestKernel$(ONLY)' ./test/lab

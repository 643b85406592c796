# The pillar keys that the shipped states and plans read. `make generate` turns this into docs/reference/pillar.md,
# and test/reference fails if the code reads a key that is not here, or the reverse.
#
# A key's type and default come from the schema that a state gives to pillar.read. Write them here only if there is none.
# `used_in` names the Go file of a key that no state spells out. The examples together must be a valid pillar.
about: |
  These are all the pillar keys that the shipped states and plans read. A colon separates the levels of a key, as it does on the
  command line, and a word in capitals stands for a name that you choose (`N` is a position in a list).

  ```sh
  orchctl run update --pillar update:batch=25%     # set a key for one run
  orchctl exec web1 pillar.get update              # see what a node has
  ```

  A key that is unknown, missing or of the wrong type stops the job or run before anything changes, and the error names it.
  A duration is a number of seconds, or text such as `5m`. A source is a `salt://` or `https://` URL, or a path on the node.
  Give the keys that plans read (`release`, `releases`, `update`, `migrations` and `kubernetes`) to `'*'` in the pillar's top file,
  because a run sees the pillar of a node with no role.

  | To configure | Keys |
  |---|---|
  | Updates | [release](#release), [releases](#releases), [update](#update), [migrations](#migrations) |
  | Any node | [linux](#linux), [openssh](#openssh), [ntp](#ntp), [minion](#minion), [docker](#docker) |
  | Kubernetes | [kubernetes](#kubernetes), [containerd](#containerd), [helm](#helm), [remove](#remove), [restore](#restore) |

sections:
  - name: release
    about: |
      The pillar `release` says where nodes should be. The grain `release` says where each one is. See [Updates](updates.md#releases).
    example: |
      release: v2
    keys:
      - {key: release, type: text, default: required, doc: "The name of one of `releases`. `orchctl run update` takes nodes to it."}

  - name: releases
    about: |
      A release is a named set of versions. List them oldest first, and keep a release for as long as any node is at it.
      Beside the keys below, a release can hold anything that your own states read.
    example: |
      releases:
        v1:
          kubernetes: 1.33.4
        v2:
          kubernetes: 1.34.3
          containerd: 2.1.9
          addons:
            dex: {source: 'salt://addons/dex.yaml', version: 2.14.0, manifest_version: 4}
          rbac: ['salt://rbac/auditors.yaml']
          app: 2.0.1                 # a key of your own
    keys:
      - {key: "releases:NAME:kubernetes", doc: "The version of Kubernetes, 1.31 or later. A release from before the cluster existed may have none."}
      - key: releases:NAME:containerd
        doc: >
          The version of the package `containerd:package`, without the distribution's revision. Once a release has this key,
          every later one must. See [containerd](kubernetes/clusters.md#containerd).
      - key: releases:NAME:pod_network_manifest
        doc: >
          The [pod network](kubernetes/clusters.md#the-pod-network) that `update` rolls out. It needs `kubernetes:pod_network: manifest`.
          Once a release has this key, every later one must.
      - {key: "releases:NAME:pod_network_manifest:source", doc: As for an add-on.}
      - {key: "releases:NAME:pod_network_manifest:sha256", doc: As for an add-on.}
      - {key: "releases:NAME:pod_network_manifest:version", doc: As for an add-on.}
      - {key: "releases:NAME:pod_network_manifest:manifest_version", doc: As for an add-on.}
      - {key: "releases:NAME:addons", doc: "The release's [add-ons](kubernetes/clusters.md#add-ons) by name, in the order in which they are applied."}
      - key: releases:NAME:addons:ADDON:source
        doc: The manifest. It is a `salt://` file, or a URL or path that a control-plane node reads. It is not rendered as a template.
      - {key: "releases:NAME:addons:ADDON:sha256", doc: The manifest's checksum. It is required for a URL.}
      - {key: "releases:NAME:addons:ADDON:version", doc: "The version of the software. Put a version such as `'1.10'` in quotes."}
      - {key: "releases:NAME:addons:ADDON:manifest_version", doc: Raise this when the manifest changes and the version does not.}
      - key: releases:NAME:rbac
        type: list (text)
        used_in: master/internal/kubernetes/rbac/step.go
        doc: Manifests of [ClusterRoles and ClusterRoleBindings](kubernetes/updates.md#roles-and-bindings). They are not rendered as templates.

  - name: update
    about: |
      How the plans `update`, `migrate`, `patch` and `reboot` go through the nodes. All of it is optional. [Updates](updates.md) has the rules.
      The keys that are marked Kubernetes are refused unless the pillar has `kubernetes`.
    example: |
      update:
        batch: 25%
        canaries: 1
        health:
          - http: http://127.0.0.1:8080/healthz
        on_failure: rollback
    keys:
      - {key: "update:tgt", type: target, default: "`master or pool or etcd`", doc: The nodes to update.}
      - key: update:batch
        type: count or percentage
        default: "`1`"
        doc: How many workers may be out of service at once. In Kubernetes, a worker that is NotReady, or that failed after its drain, counts as out.
      - key: update:max_failures
        type: count or percentage
        default: "`0`"
        doc: How many workers may fail before no other starts. The run still ends as `failed`.
      - {key: "update:canaries", type: count or percentage, default: "`0`", doc: How many workers must finish before the rest start. None of them may fail.}
      - {key: "update:domain", type: text, doc: "A grain, such as `zone`. The workers that share one value finish before those with the next start."}
      - key: update:restart
        type: one of `auto`, `system`, `services`
        doc: >
          [When a node is rebooted](updates.md#what-update-does): with `auto` if it says that it needs to be, with `system` always, and with `services` never.
      - {key: "update:services", type: list (text), doc: Services to restart after the node's highstate.}
      - key: update:hook
        type: list (text)
        doc: >
          One or more SLS of yours, applied before the restart of each node that is behind. In Kubernetes the node is drained at that point.
          Write them so that they can be repeated.
      - {key: "update:reboot_timeout", type: duration, default: "`15m`", doc: How long a node may take to come back from a reboot.}
      - {key: "update:health", type: list (mapping), doc: "[Checks](updates.md#health-checks) that must pass after each node is changed."}
      - {key: "update:health_timeout", type: duration, default: "`5m`", doc: How long the checks may take to pass.}
      - {key: "update:soak", type: duration, default: "`0s`", doc: "How long the checks must [keep passing](updates.md#soak) on the canaries."}
      - key: update:on_failure
        type: one of `stop`, `rollback`
        doc: With `rollback`, a node that fails is [rolled back](updates.md#rollback). Only `update` and `migrate` read this.
      - {key: "update:window", type: mapping, default: always open, doc: "The [maintenance window](updates.md#maintenance-windows), with `days`, `from`, `to` and `zone`."}
      - {key: "update:drain_timeout", type: duration, default: "`10m`", doc: "Kubernetes. How long a drain may take, and each wait for the workloads that it evicted."}
      - key: update:force_drain
        type: boolean
        default: "`false`"
        doc: Kubernetes. Evict pods that have no controller, and at the deadline delete those that a disruption budget protects.
      - {key: "update:allow_attached_volumes", type: boolean, default: "`false`", doc: Kubernetes. Continue with a node whose volumes do not detach.}
      - {key: "update:ready_timeout", type: duration, default: "`10m`; `5m` for etcd and probes", doc: "Kubernetes. How long each wait for a Node, an API server, etcd or a [probe](kubernetes/steps.md#probes) may take."}
      - {key: "update:addons_timeout", type: duration, default: "`10m`", doc: Kubernetes. How long all the add-ons together may take to roll out.}
      - {key: "update:snapshots", type: integer, default: "`5`", doc: "Kubernetes. How many [snapshots of etcd](kubernetes/etcd.md#snapshots) to keep."}
      - {key: "update:snapshot_copies", type: list (text), doc: Kubernetes. The IDs of the nodes that get a copy of each snapshot.}
      - {key: "update:renew_days", doc: "Kubernetes. A [certificate](kubernetes/updates.md#certificates) with fewer days left than this is renewed."}
      - key: update:strategy
        type: one of `upgrade`, `replace`
        doc: Kubernetes. With `replace`, machines are [deleted and created](kubernetes/lifecycle.md#replacing-machines) and not upgraded in place.
      - {key: "update:replace", type: mapping, doc: "Kubernetes. The settings of `strategy: replace`. `--pillar` cannot set them."}
      - {key: "update:replace:list", type: text, default: required, doc: A command for `/bin/sh` that lists the machines.}
      - {key: "update:replace:create", type: text, default: required, doc: A command that creates a machine.}
      - {key: "update:replace:delete", type: text, default: required, doc: A command that deletes a machine.}
      - key: update:replace:runner
        type: text
        default: the host of orch-master
        doc: The ID of the node that runs the commands as root, and so has the cloud's credentials. It may be in any cluster.
      - {key: "update:replace:name", type: text, doc: "The name of a new machine. It must hold `{role}` and `{index}`, and may hold `{release}`."}
      - {key: "update:replace:first_index", type: integer, default: "`0`", doc: The lowest index.}
      - {key: "update:replace:timeout", type: duration, default: "`20m`", doc: "How long each delete may take, and each create until the new minion has connected."}

  - name: migrations
    about: |
      Turns [migrations](migrations.md) off, and holds their settings. Any key but `skip` must be the name of a migration.
    example: |
      migrations:
        skip: [rotate-keys]
        v1-v2: {rename_nodes: true}
    keys:
      - {key: "migrations:skip", type: list (text), used_in: internal/plan/migration/pillar.go, doc: The names of the migrations that are turned off.}
      - {key: "migrations:v1-v2", default: required for it to run, doc: "Turns on parts of the [shipped example migration](../../states/migrations/v1-v2/README.md)."}
      - {key: "migrations:v1-v2:rename_nodes", doc: Rename each Node that is called `<machine-id>.<domain>` to its hostname.}
      - {key: "migrations:v1-v2:haproxy", doc: Give every waiting worker its new haproxy configuration once the control plane is done.}
      - {key: "migrations:v1-v2:ca_bundle", doc: "Folders in which `ca.crt` is moved to `ca-bundle.crt`, with a link in its place."}

  - name: linux
    about: |
      The basics of a node, for the [state `linux`](shipped-states.md#linux). Every key is optional.
    example: |
      linux:
        repositories:
          example:
            url: https://packages.example.org/debian
            key: https://packages.example.org/key.asc
            suite: bookworm
            components: [main]
        packages: {curl: installed, openssl: latest, app: '1.4.0-1', telnet: absent}
        groups:
          deploy: {gid: 4000}
        users:
          ops:
            uid: 4001
            shell: /bin/bash
            groups: [deploy, sudo]
            ssh_keys:
              - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g ops
          former: {absent: true}
        modules: [br_netfilter]
        sysctl: {net.ipv4.ip_forward: 1}
        hosts:
          db.example.org: [10.0.0.5, 'fd00::5']
        timezone: Europe/Berlin
        swap: false
    keys:
      - {key: "linux:repositories", doc: Package repositories by name.}
      - {key: "linux:repositories:NAME:url", doc: The repository's address.}
      - {key: "linux:repositories:NAME:key", doc: "The URL of its signing key, which is required unless `signed` is false. With apt it may be a `salt://` file."}
      - {key: "linux:repositories:NAME:signed", doc: Whether the repository is signed.}
      - {key: "linux:repositories:NAME:suite", doc: "For apt, such as `bookworm`. Leave out both this and `components` for a flat repository."}
      - {key: "linux:repositories:NAME:components", doc: "For apt, such as `[main]`."}
      - {key: "linux:packages", doc: "Each package's name, with `installed`, `latest`, `absent` or a version."}
      - {key: "linux:groups", doc: Groups by name. A group that has a user's name is that user's primary group.}
      - {key: "linux:groups:NAME:gid", doc: The group's number.}
      - {key: "linux:groups:NAME:system", doc: Create it as a system group.}
      - {key: "linux:users", doc: Users by name.}
      - {key: "linux:users:NAME:absent", doc: Remove the user. The home folder stays.}
      - {key: "linux:users:NAME:uid", doc: The user's number.}
      - {key: "linux:users:NAME:system", doc: Create it as a system user.}
      - {key: "linux:users:NAME:fullname", doc: "The full name, with no comma or colon."}
      - {key: "linux:users:NAME:home", doc: The home folder.}
      - {key: "linux:users:NAME:shell", doc: The login shell.}
      - {key: "linux:users:NAME:groups", doc: The user's groups. It is removed from any other.}
      - {key: "linux:users:NAME:password", doc: "A hash from `openssl passwd -6`. Mark it `!secret`, or [encrypt it](secrets.md)."}
      - {key: "linux:users:NAME:ssh_keys", doc: The user's authorized keys. Any other key is removed.}
      - {key: "linux:modules", doc: "Kernel modules to load, now and at each boot."}
      - {key: "linux:sysctl", doc: "Kernel settings, each with an integer or a line of text."}
      - {key: "linux:hosts", doc: "Host names for `/etc/hosts`, each with the list of its addresses. The name is removed from any other address."}
      - {key: "linux:timezone", doc: "The time zone, such as `Europe/Berlin`."}
      - {key: "linux:swap", doc: "With `false`, swap is turned off for good."}

  - name: openssh
    about: |
      The SSH server, for the [state `openssh`](shipped-states.md#openssh). `openssh: true` installs and runs it with the system's own settings.
    example: |
      openssh:
        settings:
          PermitRootLogin: prohibit-password
          PasswordAuthentication: no
          Port: [22, 2222]
          Ciphers: aes256-gcm@openssh.com,chacha20-poly1305@openssh.com
        match:
          User backup:
            ForceCommand: internal-sftp
    keys:
      - {key: "openssh:settings", doc: Keywords of `sshd_config` with their values. A list repeats the line for each value.}
      - {key: "openssh:match", doc: "`Match` blocks. Each key is the block's criteria, and holds settings as above."}

  - name: ntp
    about: |
      chrony, for the [state `ntp`](shipped-states.md#ntp). Give `servers`, `pools` or both.
    example: |
      ntp:
        servers: [ntp1.example.org, 10.0.0.1]
        allow: [10.0.0.0/24]
    keys:
      - {key: "ntp:servers", doc: Time servers.}
      - {key: "ntp:pools", doc: Pools of time servers.}
      - {key: "ntp:allow", doc: The subnets that may ask this node for the time.}
      - {key: "ntp:extra", doc: "More lines for `chrony.conf`, such as `local stratum 10`."}

  - name: minion
    about: |
      The minion's own version and settings, for the [state `minion`](shipped-states.md#minion), and the node's
      [certificates](shipped-states.md#certificates), for the state `minion.cert`.
    example: |
      minion:
        version: '1.2.0'
        settings:
          master: [orch.example.org]
          log-format: json
        cert:
          site:
            policy: web
            names: [www.example.org]
            group: www-data
            reload: [nginx]
    keys:
      - {key: "minion:version", doc: "A version of the package `orch-minion`, or `latest`, from the node's repositories."}
      - {key: "minion:settings", doc: "[Settings](settings.md#minion) to merge into `/etc/orch/minion.yaml`. Only the following can be set this way."}
      - {key: "minion:settings:master", doc: The masters' addresses. The node must be able to reach at least one.}
      - {key: "minion:settings:log-level", doc: The lowest level that is logged.}
      - {key: "minion:settings:log-format", doc: The format of the log.}
      - {key: "minion:settings:reboot-command", doc: The shell command that reboots the node.}
      - {key: "minion:settings:stop-timeout", doc: "How long a running job may delay a stop, such as `10m`."}
      - {key: "minion:settings:undo-limit", doc: "How many MiB the undo records may take. Put the number in quotes."}
      - {key: "minion:cert", doc: "Certificates by name. `site` gives the files `site.key`, `site.crt` and `site.ca.crt`."}
      - {key: "minion:cert:NAME:policy", doc: "The master's [signing policy](shipped-states.md#signing-policies) to ask under."}
      - {key: "minion:cert:NAME:names", default: "the node's `ID`", doc: The DNS names. The first is the CN.}
      - {key: "minion:cert:NAME:addresses", doc: The IP addresses.}
      - {key: "minion:cert:NAME:usages", default: all that the policy allows, doc: The extended key usages.}
      - {key: "minion:cert:NAME:days", default: as long as the policy allows, doc: How long the certificate lasts.}
      - {key: "minion:cert:NAME:algorithm", doc: "The kind of key. `ec` is P-256, and `rsa` has 2048 bits."}
      - {key: "minion:cert:NAME:folder", doc: Where the three files go.}
      - {key: "minion:cert:NAME:user", doc: The user who may read the key.}
      - {key: "minion:cert:NAME:group", doc: The group that may read the key.}
      - {key: "minion:cert:NAME:reload", doc: "Services to reload when the certificate changes, if they are running. One that cannot reload is restarted."}

  - name: docker
    about: |
      Docker, for the state `docker.host`, and the proxy of Docker and containerd.
    example: |
      docker:
        host:
          daemon: {log-driver: journald}
        proxy:
          https: http://proxy.example.org:3128
          no_proxy: [10.0.0.0/8, .example.org]
    keys:
      - {key: "docker:host", doc: Installs and runs Docker. It may be just `true`.}
      - {key: "docker:host:package", default: "`docker.io`; `docker-ce` on Red Hat, `docker` on SUSE", doc: The package.}
      - {key: "docker:host:daemon", doc: The contents of `daemon.json`. `live-restore` is on unless you turn it off.}
      - {key: "docker:proxy", doc: "The proxy for pulling images. containerd uses it too, so it also applies on Kubernetes nodes that have no `docker:host`."}
      - {key: "docker:proxy:http", doc: The proxy's URL for HTTP.}
      - {key: "docker:proxy:https", doc: The proxy's URL for HTTPS.}
      - {key: "docker:proxy:no_proxy", doc: The domains and subnets that are reached directly.}

  - name: kubernetes
    about: |
      The settings of a [Kubernetes cluster](kubernetes/clusters.md). It needs `repository` or `files` to say where Kubernetes comes from.
    example: |
      kubernetes:
        pod_network: bridge
        repository:
          url: https://pkgs.k8s.io/core:/stable:/v{minor}/deb/
          key: https://pkgs.k8s.io/core:/stable:/v{minor}/deb/Release.key
    keys:
      - key: kubernetes:pod_network
        doc: >
          `bridge` puts a bridge on each node and routes between them, for nodes that share a link. `manifest` applies `pod_network_manifest`.
          With `none` you install a network yourself, and the plans do not wait for nodes to be Ready.
      - key: kubernetes:pod_network_manifest
        doc: >
          The manifest of the pod network, such as Calico's, for releases that name none. Only `install` applies it.
          To have the network upgraded, name it [in each release](#releases) instead.
      - {key: "kubernetes:pod_network_manifest:source", doc: The manifest's source.}
      - {key: "kubernetes:pod_network_manifest:sha256", doc: Its checksum. It is required for a URL.}
      - {key: "kubernetes:repository", doc: "The package repository of kubeadm, kubelet and kubectl."}
      - {key: "kubernetes:repository:url", doc: "Its address, in which `{minor}` and `{version}` are filled in."}
      - {key: "kubernetes:repository:key", doc: The source of its signing key. It is required unless `signed` is false.}
      - {key: "kubernetes:repository:signed", doc: Whether the repository is signed.}
      - key: kubernetes:files
        doc: The programs of each version, for nodes [with no internet](kubernetes/clusters.md#without-internet-access). They take precedence over `repository`.
      - {key: "kubernetes:files:VERSION:kubeadm", doc: The program `kubeadm`.}
      - {key: "kubernetes:files:VERSION:kubelet", doc: The program `kubelet`.}
      - {key: "kubernetes:files:VERSION:kubectl", doc: The program `kubectl`.}
      - {key: "kubernetes:files:VERSION:crictl", doc: "The program `crictl`, or its `.tar.gz`."}
      - {key: "kubernetes:files:VERSION:PROGRAM:source", doc: The file's source.}
      - {key: "kubernetes:files:VERSION:PROGRAM:sha256", doc: Its checksum.}
      - {key: "kubernetes:images", doc: "For each version, a list of image archives to import."}
      - {key: "kubernetes:images:VERSION:N:source", doc: The archive's source.}
      - {key: "kubernetes:images:VERSION:N:sha256", doc: Its checksum.}
      - {key: "kubernetes:images:VERSION:N:roles", doc: The roles that need it.}
      - {key: "kubernetes:image_repository", doc: The registry of the cluster's own images.}
      - {key: "kubernetes:pod_subnet", doc: The pods' addresses. It cannot change once the cluster is built.}
      - {key: "kubernetes:service_subnet", doc: The Services' addresses. It cannot change once the cluster is built.}
      - {key: "kubernetes:node_subnet", doc: "On a node with several addresses, use the one in this subnet."}
      - {key: "kubernetes:address", doc: "On a node with several addresses, use this one."}
      - key: kubernetes:node_name
        default: the hostname, in lower case
        doc: The name that a node joins with. It keeps that name until it is [renamed](kubernetes/steps.md#renaming-a-node).
      - {key: "kubernetes:masters", doc: "How many control-plane nodes there should be. A run that finds more is [refused](kubernetes/updates.md#checks-before-a-run)."}
      - {key: "kubernetes:api_port", doc: "The port of each node's haproxy. It cannot be 6443, and cannot change once the cluster is built."}
      - {key: "kubernetes:api_names", doc: More names and addresses for the API servers' certificates.}
      - {key: "kubernetes:labels", doc: "The Node's labels. Those under `kubernetes.io` and `k8s.io` are set only by the plans, through the API."}
      - {key: "kubernetes:taints", default: kubeadm's, doc: "The Node's taints. `[]` lets pods run on a control-plane node."}
      - {key: "kubernetes:taints:N:key", doc: The taint's key.}
      - {key: "kubernetes:taints:N:value", doc: Its value.}
      - {key: "kubernetes:taints:N:effect", doc: Its effect.}
      - {key: "kubernetes:ignore_preflight_errors", doc: "The [preflight checks](kubernetes/updates.md#preflight) to waive, when a node joins and when it is upgraded."}
      - key: kubernetes:kubelet
        doc: >
          Fields of `KubeletConfiguration` for this node. The kubelet reads the following only once it is running, so orch checks their quantities beforehand.
      - {key: "kubernetes:kubelet:containerLogMaxSize", doc: A quantity such as `50Mi`.}
      - {key: "kubernetes:kubelet:kubeReserved", doc: Quantities such as `500m`.}
      - {key: "kubernetes:kubelet:systemReserved", doc: Quantities such as `500m`.}
      - {key: "kubernetes:kubelet:evictionHard", doc: Quantities such as `10%`.}
      - {key: "kubernetes:kubelet:evictionSoft", doc: Quantities such as `10%`.}
      - {key: "kubernetes:kubelet:evictionMinimumReclaim", doc: Quantities such as `50Mi`.}
      - key: kubernetes:kube_proxy
        type: mapping, or `false`
        doc: Fields of `KubeProxyConfiguration`. `false` [leaves kube-proxy out](kubernetes/clusters.md#without-kube-proxy), which `bridge` does not allow.
      - key: kubernetes:kubeadm
        doc: >
          Fields of `ClusterConfiguration` (v1beta4). Unless `apiServer:extraArgs` names them, API servers get `shutdown-send-retry-after`
          and a `shutdown-watch-termination-grace-period` of 2 s, so that they stop within seconds.

  - name: containerd
    about: |
      The container runtime of Kubernetes nodes and Docker hosts. `cri` and `mirrors` apply to Kubernetes nodes. See [containerd](kubernetes/clusters.md#containerd).
    example: |
      containerd:
        cri:
          max_concurrent_downloads: 6
          containerd: {snapshotter: overlayfs}
        mirrors:
          docker.io: [https://mirror.example.org]
          quay.io: [https://harbor.example.org/v2/quay]
    keys:
      - {key: "containerd:package", default: "`containerd`; on Red Hat `containerd.io`, from Docker's repository", doc: The package.}
      - {key: "containerd:cri", doc: "The keys of containerd 1's plugin `io.containerd.grpc.v1.cri`, whichever version of containerd the node has."}
      - {key: "containerd:mirrors", doc: "For each registry, the mirrors to try first, in order. `[]` takes a registry's mirrors away."}

  - name: helm
    about: |
      The Helm client and its releases, for the state `helm`. A release is upgraded when its pillar or its chart in the state tree changes,
      or if its last attempt failed. A release that you take out of the pillar stays installed.
    example: |
      helm:
        client:
          source: https://get.helm.sh/helm-v3.19.0-linux-amd64.tar.gz
          sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef   # what sha256sum prints
        releases:
          notes: {chart: 'salt://charts/notes-1.0.0.tgz', namespace: notes, values: {text: hello}}
          ingress: {chart: ingress, repo: 'https://charts.example.org', version: 4.2.0}
    keys:
      - {key: "helm:client", doc: Installs Helm on the node.}
      - {key: "helm:client:source", doc: "The source of Helm's archive, or of the program itself."}
      - {key: "helm:client:sha256", doc: Its checksum.}
      - {key: "helm:client:kubeconfig", doc: The kubeconfig that Helm uses.}
      - {key: "helm:releases", doc: Helm releases by name.}
      - {key: "helm:releases:NAME:chart", doc: "A `salt://` archive, an `oci://` address, or a name in `repo`."}
      - {key: "helm:releases:NAME:repo", doc: The URL of the chart's repository.}
      - {key: "helm:releases:NAME:version", doc: The chart's version.}
      - {key: "helm:releases:NAME:namespace", doc: The namespace.}
      - {key: "helm:releases:NAME:values", doc: The chart's values.}

  - name: remove
    about: |
      The arguments of the plan [`remove`](kubernetes/lifecycle.md#removing-nodes), as in `orchctl run remove --pillar remove:nodes=m3,w2`.
    keys:
      - {key: "remove:nodes", type: list (text), doc: The IDs of the nodes to remove. Roles and patterns are refused.}
      - {key: "remove:drain_timeout", type: duration, default: "`10m`", doc: As under `update`.}
      - {key: "remove:force_drain", doc: As under `update`.}
      - {key: "remove:allow_attached_volumes", doc: As under `update`.}

  - name: restore
    about: |
      The arguments of the plan [`etcd.restore`](kubernetes/etcd.md#restoring), which you give with `--pillar`.
    keys:
      - {key: "restore:node", doc: The ID of the node that has the snapshot. It must run an etcd member.}
      - {key: "restore:snapshot", doc: The snapshot's path on that node.}
      - {key: "restore:etcdutl", default: "the one in the member's image, which needs containerd", doc: The path of an `etcdutl` on that node.}

  - name: Keys that runs set
    about: |
      Plans pass these to the states that they apply. Do not put them in your pillar's files.
    keys:
      - {key: "update:from", type: text, doc: "In the states and hooks of an update, the release that the node is leaving."}
      - {key: "update:to", type: text, used_in: orchestrate/internal/scope/scope.go, doc: The release that it is going to.}
      - {key: "update:joins_at", type: text, doc: The release at which a replacement machine joins.}
      - key: kubernetes_turn
        type: boolean
        doc: Lets the states restart the kubelet and containerd. [A plan of your own](kubernetes/clusters.md#what-a-highstate-leaves-alone) may pass it too.
      - {key: kubernetes_join, type: mapping, doc: The secrets with which a node joins the cluster.}
      - {key: kubernetes_adopting, type: boolean, doc: The plan `adopt` is testing the node.}
      - {key: kubernetes_leaving, type: list (text), doc: The nodes that are being removed.}
      - {key: kubernetes_etcd_client, type: text, doc: The API servers' renewed client certificate for etcd.}

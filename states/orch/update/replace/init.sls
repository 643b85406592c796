# What happens to the machines that orch.select has picked, with update:strategy replace. Missing ones come first.
{%- import 'orch/roll/steps.jinja' as steps with context %}
{%- import 'orch/install/steps.jinja' as install with context %}
{%- set members = '(master or pool) and ' ~ install.joined %}
{%- if steps.update.get('domain') and steps.update.get('batch', 1) != 1 %}
  {{- raise('a machine that does not exist yet has no grain, so update:domain cannot be kept; replace with update:batch 1') }}
{%- endif %}

check:
  kube.check:
    - force: {{ steps.update.get('force_drain') | json }}

check-pillar:
  salt.state:
    - tgt: (master or pool) and G@kubernetes_node:*
    - sls: kubernetes.check,kubernetes.replace.check
    - limit: false

check-hosts:
  salt.state:
    - tgt: {{ members }}
    - sls: kubernetes.replace.host

snapshot-before:
  etcd.snapshot:
    - keep: {{ steps.update.get('snapshots') | json }}

# kube-proxy and CoreDNS move with the control plane.
images:
  salt.state:
    - tgt: {{ members }}
    - sls: kubernetes.upgrade.images
    - limit: false

pre-orchestration:
  orch.migrations: []

{{ steps.masters('orch.update.replace.machine') }}

snapshot:
  etcd.snapshot:
    - keep: {{ steps.update.get('snapshots') | json }}

kubeadm-addons:
  salt.state:
    - tgt: {{ ('master and ' ~ install.joined ~ ' and G@release:' ~ pillar.release) | json }}
    - sls: kubernetes.replace.addons
    - first: true
    - limit: false
    - optional: true

rbac:
  kube.rbac: []

kube-proxy:
  kube.wait_proxy:
    - timeout: {{ steps.update.get('ready_timeout') | json }}

post-control-plane:
  orch.migrations: []

workers:
  orch.rolling:
    - tgt: pool and not master
    - optional: true
    - sls: orch.update.replace.machine
    - batch: {{ steps.update.get('batch', 1) | json }}
    - max_failures: {{ steps.update.get('max_failures', 0) | json }}
    - canaries: {{ steps.update.get('canaries', 0) | json }}

workers-done:
  orch.gate:
    - step: workers

{{ install.revoke('workers') }}

addons:
  kube.addons:
    - timeout: {{ steps.update.get('addons_timeout') | json }}

post-orchestration:
  orch.migrations: []

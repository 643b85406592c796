# What happens to the machines that orch.select has picked, with update:strategy replace. Missing ones come first.
{%- from 'orch/roll/settings.jinja' import update, window with context %}
{%- from 'orch/install/settings.jinja' import joined, on_master, join with context %}
{%- from 'orch/update/addons.jinja' import proxy_and_dns with context %}
{%- set new_masters = 'master and ' ~ joined ~ ' and G@release:' ~ pillar.release %}
{%- if update.get('domain') and update.get('batch', 1) != 1 %}
  {{- raise('a machine that does not exist yet has no grain, so update:domain cannot be kept; replace with update:batch 1') }}
{%- endif %}

{%- if window %}
window: {orch.window: [window: {{ window | json }}]}
{%- endif %}
check: {kube.check: [force: {{ update.get('force_drain') | json }}]}
check-pillar: {salt.state: [tgt: '(master or pool) and G@kubernetes_node:*', sls: 'kubernetes.check,kubernetes.replace.check', limit: false]}
check-hosts: {salt.state: [tgt: '(master or pool) and {{ joined }}', sls: kubernetes.replace.host]}
snapshot-before: {etcd.snapshot: [keep: {{ update.get('snapshots') | json }}, copy_to: {{ update.get('snapshot_copies') | json }}]}
# kube-proxy and CoreDNS move with the control plane.
images: {salt.state: [tgt: '(master or pool) and {{ joined }}', sls: kubernetes.upgrade.images, limit: false]}
pre-orchestration: orch.migrations

masters: {orch.rolling: [tgt: master, sls: orch.update.replace.machine, batch: 1, window: {{ window | json }}, optional: true]}
masters-done: {orch.gate: [step: masters]}
snapshot: {etcd.snapshot: [keep: {{ update.get('snapshots') | json }}, copy_to: {{ update.get('snapshot_copies') | json }}]}
kubeadm-addons: {salt.state: [tgt: {{ new_masters | json }}, sls: kubernetes.replace.addons, first: true, limit: false, optional: true]}
cluster-settings: kube.configure
rbac: kube.rbac
{{ proxy_and_dns(new_masters) }}
post-control-plane: orch.migrations

workers:
  orch.rolling:
    - tgt: pool and not master
    - sls: orch.update.replace.machine
    - batch: {{ update.get('batch', 1) | json }}
    - max_failures: {{ update.get('max_failures', 0) | json }}
    - canaries: {{ update.get('canaries', 0) | json }}
    - window: {{ window | json }}
    - optional: true
workers-done: {orch.gate: [step: workers]}
workers-revoke: {salt.function: {{ (join.revoke_tokens + on_master) | json }}}
workloads: {kube.wait_workloads: [timeout: {{ update.get('drain_timeout') | json }}]}
addons: {kube.addons: [timeout: {{ update.get('addons_timeout') | json }}]}
post-orchestration: orch.migrations

# What happens to the nodes that orch.select has picked. A step with limit: false also takes those that --limit leaves out.
{%- from 'orch/roll/settings.jinja' import update, cluster, members, window with context %}
{%- set upgrading = cluster and run.plan != 'orch.migrate' %}
{%- set rollback = 'orch.update.rollback' if update.get('on_failure') == 'rollback' else none %}

{%- if window %}
window: {orch.window: [window: {{ window | json }}]}
{%- endif %}
{%- if upgrading %}
{%- import 'kubernetes/settings.jinja' as checked with context %}
{%- from 'orch/reconfigure/steps.jinja' import in_cluster, every_node with context %}
{%- from 'orch/update/addons.jinja' import proxy_and_dns with context %}
check: {kube.check: [force: {{ update.get('force_drain') | json }}]}
check-pillar: {salt.state: [tgt: {{ members }}, sls: kubernetes.check, optional: true]}
snapshot: {etcd.snapshot: [keep: {{ update.get('snapshots') | json }}, copy_to: {{ update.get('snapshot_copies') | json }}]}
signers: {kube.signers: [renew_days: {{ update.get('renew_days') | json }}]}
certificates: {salt.state: [tgt: master, sls: kubernetes.master.certificates, limit: false, batch: 1]}
{%- if (pillar.releases.get(pillar.release) or {}).get('containerd') %}
containerd-offered: {salt.state: [tgt: {{ members }}, sls: kubernetes.upgrade.containerd-offered, optional: true]}
{%- endif %}
images:  # kube-proxy and CoreDNS move with the control plane.
  salt.state:
    - tgt: {{ ('(master or pool) and not G@release:' ~ pillar.release) | json }}
    - sls: kubernetes.upgrade.images
    - limit: false
    - expect_minions: false
cluster-settings: kube.configure
preflight: {salt.state: [tgt: {{ members }}, sls: kubernetes.upgrade.preflight, optional: true]}
unfinished:
  orch.rolling:
    - tgt: {{ (in_cluster ~ ' and G@release:' ~ pillar.release ~ ' and G@kubernetes_upgrade_from:' ~ pillar.release) | json }}
    - sls: orch.update.revert
    - window: {{ window | json }}
    - unselected: true
    - optional: true
{%- endif %}
pre-orchestration: orch.migrations

masters: {orch.rolling: [tgt: master, sls: orch.update.node, batch: 1, window: {{ window | json }}, rollback: {{ rollback | json }}, optional: true]}
masters-done: {orch.gate: [step: masters]}
{%- if upgrading %}
rbac: kube.rbac
control-plane-ready: {kube.wait: [tgt: master, limit: false, timeout: {{ update.get('ready_timeout') | json }}]}
{{ proxy_and_dns('master and G@release:' ~ pillar.release) }}
{%- endif %}
post-control-plane: orch.migrations

etcd-hosts: {orch.rolling: [tgt: etcd and not master, sls: orch.update.node, batch: 1, window: {{ window | json }}, rollback: {{ rollback | json }}, optional: true]}
{%- if upgrading %}
etcd-client-renewal: {orch.rolling: [tgt: etcd and not master, sls: orch.etcd.client, first: true, optional: true]}
{%- endif %}

workers:
  orch.rolling:
    - tgt: not master and not etcd
    - sls: orch.update.node
    - batch: {{ update.get('batch', 1) | json }}
    - max_failures: {{ update.get('max_failures', 0) | json }}
    - canaries: {{ update.get('canaries', 0) | json }}
    - soak: {{ update.get('soak') | json }}
    - domain: {{ update.get('domain') | json }}
    - window: {{ window | json }}
    - rollback: {{ rollback | json }}
    - optional: true
workers-done: {orch.gate: [step: workers]}
{%- if upgrading %}
workloads: {kube.wait_workloads: [timeout: {{ update.get('drain_timeout') | json }}]}
{{ every_node() }}
addons: {kube.addons: [timeout: {{ update.get('addons_timeout') | json }}]}
{%- endif %}
post-orchestration: orch.migrations

# A control-plane machine's turn.
{%- from 'orch/roll/settings.jinja' import update, drain, ready with context %}
{%- set own, timeout = ('L@' ~ node) | json, salt['pillar.get']('update:replace:timeout', none) %}

{%- if slot.old_is_node %}
etcd-before: {etcd.healthy: {{ ready | json }}}
quorum: {etcd.quorum: [without: {{ [node] | json }}]}
{%- endif %}
# Each turn has its own, from just before etcd loses a member.
snapshot: {etcd.snapshot: [keep: {{ update.get('snapshots') | json }}, copy_to: {{ update.get('snapshot_copies') | json }}, without: {{ [node] | json }}]}
{%- if slot.old_is_node %}
snapshots: etcd.hand_over
begin: machine.begin
{{ ('drain ' ~ node) | json }}: {kube.drain: {{ ([{'tgt': 'L@' ~ node}, {'limit': false}, {'optional': true}] + drain) | json }}}
pre-reboot: orch.migrations
# An API server that has lost its etcd would leave its clients hanging.
{{ ('stop-api ' ~ node) | json }}: {salt.function: [tgt: {{ own }}, limit: false, name: etcd.stop, kwarg: {spare_member: true}]}
{{ ('member ' ~ node) | json }}: {etcd.remove_member: [tgt: {{ own }}, limit: false]}
{{ ('stop ' ~ node) | json }}: {salt.state: [tgt: {{ own }}, limit: false, sls: kubernetes.leave, pillar: {kubernetes_leaving: {{ [node] | json }}}]}
{{ ('node ' ~ node) | json }}: {kube.delete_node: [tgt: {{ own }}, limit: false]}
haproxy:
  salt.state:
    - tgt: {{ ('(master or pool) and G@kubernetes_joined:true and not L@' ~ node) | json }}
    - sls: haproxy
    - pillar: {kubernetes_leaving: {{ [node] | json }}}
    - limit: false
    - expect_minions: false
key: orch.delete_key
{%- endif %}
{%- if slot.old %}
delete: {machine.delete: [timeout: {{ timeout | json }}]}
{%- endif %}
create: {machine.create: [timeout: {{ timeout | json }}]}
{#- A test has no new node to ask. #}
{%- if not run.test %}
join: {orch.rolling: [tgt: {{ ('L@' ~ slot.name) | json }}, sls: orch.update.replace.join-control-plane]}
{%- endif %}

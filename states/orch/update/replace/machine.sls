# One index's turn. The old machine goes, if there is one, and a new one takes its place.
{%- from 'orch/roll/steps.jinja' import update with context %}
{%- import 'orch/roll/leave.jinja' as leave with context %}
{%- set timeout = salt['pillar.get']('update:replace:timeout', none) %}

{%- if slot.old_is_node and slot.role == 'master' %}

etcd-before:
  etcd.healthy:
    - timeout: {{ update.get('ready_timeout') | json }}

quorum:
  etcd.quorum:
    - without: {{ [node] | json }}
{%- endif %}

{%- if slot.role == 'master' %}

# Each turn has its own, from just before etcd loses a member.
snapshot:
  etcd.snapshot:
    - keep: {{ update.get('snapshots') | json }}
    - without: {{ [node] | json }}
{%- endif %}

{%- if slot.old_is_node and slot.role == 'master' %}

snapshots:
  etcd.hand_over: []
{%- endif %}

{%- if slot.old_is_node %}

begin:
  machine.begin: []

{{ leave.cluster(node, slot.role, true, [node], update, hooks=true) }}
{{ leave.haproxy([node]) if slot.role == 'master' else '' }}

key:
  orch.delete_key: []
{%- endif %}

{%- if slot.old %}

delete:
  machine.delete:
    - timeout: {{ timeout | json }}
{%- endif %}

create:
  machine.create:
    - timeout: {{ timeout | json }}

{#- A test has no new node to ask. #}
{%- if not run.test %}

join:
  orch.rolling:
    - tgt: {{ ('L@' ~ slot.name) | json }}
    - sls: orch.update.replace.join
{%- endif %}

# On the master, for each node, when it has been drained and before it is upgraded.
{%- from 'migrations/v1-v2/map.jinja' import parts, old_names with context %}
{%- set roles = grains.get('roles', []) %}

{#- A machine that is replaced has a slot, and its successor joins under its hostname. #}
{%- if parts.rename_nodes and slot is not defined and ('master' in roles or 'pool' in roles) %}
rename:
  kube.rename_node:
    - matching: {{ old_names | json }}

{%- if 'master' in roles %}

# The node's member of etcd has restarted under its new name, and the upgrade is about to restart it again.
etcd-is-back:
  etcd.healthy: []
{%- endif %}
{%- endif %}

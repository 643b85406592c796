# On the master, once, before the first node's turn: refuses a rename that could not be finished.
{%- from 'migrations/v1-v2/map.jinja' import parts, old_names with context %}

{%- if parts.rename_nodes and salt['pillar.get']('update:strategy') != 'replace' %}
names-are-free:
  kube.check_rename:
    - tgt: {{ ('L@' ~ nodes | join(',') ~ ' and (master or pool)') | json }}
    - optional: true
    - matching: {{ old_names | json }}
{%- endif %}

# The containerd of the release that a drained node is going to. Only update applies this.
{%- from 'kubernetes/map.jinja' import node with context %}

include:
  - containerd

{%- if node.role != 'etcd' %}

# While this is the node's release too, update knows that it has not finished.
kubernetes_upgrade_from:
  grains.present:
    - value: {{ salt['pillar.get']('update:from') | string | json }}
    - require_in:
      - pkg: containerd-package
{%- endif %}

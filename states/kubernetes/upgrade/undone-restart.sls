# Restarts containerd and the kubelet on what an undo has put back. It writes no settings, since the pillar may be what broke the node.
{%- from 'kubernetes/map.jinja' import node with context %}
{%- from 'kubernetes/daemons.jinja' import restart_containerd with context %}
{%- if node and node.joined %}

include:
  - kubernetes.daemons
  - kubernetes.restart
{{ restart_containerd() }}
    - onlyif: systemctl is-enabled --quiet containerd
    - require_in:
      - cmd: kubelet-first-start
{%- endif %}

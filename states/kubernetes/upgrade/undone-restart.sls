# Restarts containerd and the kubelet on what an undo has put back. It writes no settings, since the pillar may be what broke the node.
{%- from 'kubernetes/map.jinja' import node with context %}
{%- from 'kubernetes/daemons.jinja' import restart with context %}
{%- if node and node.joined %}
{%- set settings = '/etc/systemd/system/containerd.service.d /etc/containerd/config.toml' %}

include:
  - kubernetes.daemons
  - kubernetes.restart

containerd-restart:
  cmd.run:
    - name: {{ restart }} containerd
    - onlyif: systemctl is-enabled --quiet containerd
    - unless: >-
        systemctl is-active --quiet containerd &&
        [ -z "$(find {{ settings }} -cnewer /run/systemd/units/invocation:containerd.service 2>/dev/null)" ]
    - require:
      - sls: kubernetes.daemons
    - require_in:
      - cmd: kubelet-first-start
{%- endif %}

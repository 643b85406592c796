# Gives the kubelet and containerd the settings that they ran with when the node's turn began.
{%- from 'kubernetes/daemons.jinja' import daemon with context %}

kubernetes-old-settings:
  cmd.run:
    - name: {{ daemon }} restore
    - stateful: true

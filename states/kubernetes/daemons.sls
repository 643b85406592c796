# The script that checks and restarts the kubelet and containerd. A turn first has it note the settings that they run with.
{%- from 'kubernetes/map.jinja' import node with context %}
{%- from 'kubernetes/daemons.jinja' import daemon, in_turn with context %}
{%- if node %}

kubernetes-daemon-script:
  file.managed:
    - name: {{ daemon }}
    - source: salt://kubernetes/files/daemon.sh
    - mode: '0755'

{%- if node.joined and in_turn and not opts.test %}

kubernetes-keep-settings:
  cmd.run:
    - name: {{ daemon }} keep
    - stateful: true
    - require:
      - file: kubernetes-daemon-script
{%- endif %}
{%- endif %}

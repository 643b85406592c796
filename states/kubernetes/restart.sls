# In a node's turn, restarts the kubelet if its program or settings changed since it started, in this run or in one that was cut off.
{%- from 'kubernetes/map.jinja' import kubernetes, node with context %}
{%- from 'kubernetes/daemons.jinja' import daemon, in_turn, restart with context %}
{%- if node and node.joined %}
{#- An adopted node's unit leaves no mark as it starts, but systemd makes this link anew each time. #}
{%- set started = '/run/systemd/units/invocation:kubelet.service' if node.adopted else '/run/kubelet.started' %}
{%- set settings = '/var/lib/kubelet/config.yaml' if node.adopted else
      '/etc/kubernetes/kubelet.conf.d /etc/systemd/system/kubelet.service /etc/systemd/system/kubelet.service.d' %}
{%- set own = '/var/lib/kubelet/config.yaml' if node.adopted else '/etc/kubernetes/kubelet.conf.d/50-orch.conf' %}
{%- set checks = 'kubeletsettings' not in kubernetes.ignore_preflight_errors | map('lower') | list %}

include:
  - kubernetes.daemons

# Just after a reboot the minion can be up before the kubelet.
kubelet-first-start:
  cmd.run:
    - name: systemctl daemon-reload && systemctl start kubelet
    - unless: test -e {{ started }} || test -L {{ started }}

# The settings were checked as they were written, but the program may be new since.
kubelet-restart:
  cmd.run:
    - name: {{ (daemon ~ ' check-kubelet ' ~ node.bin ~ '/kubelet ' ~ own ~ ' && ') if checks else '' }}{{ restart }} kubelet
    - unless: >-
        systemctl is-active --quiet kubelet &&
        newer=$(find {{ node.bin }}/kubelet {{ settings }} -cnewer {{ started }}) && [ -z "$newer" ]
    - require:
      - sls: kubernetes.daemons
      - cmd: kubelet-first-start

kubelet-healthy:
  cmd.run:
    - name: {{ daemon }} await kubelet
    - unless: curl --silent --fail --noproxy '*' --max-time 10 http://127.0.0.1:{{ kubernetes.kubelet.get('healthzPort', 10248) | int }}/healthz
    - require:
      - cmd: kubelet-restart

{%- if node.role != 'pool' and salt['pillar.get']('update:from', node.release) | string != node.release %}

# A static pod's UID is a hash of the kubelet's own Pod type, so a new kubelet replaces etcd and the API server
# a few seconds after it is healthy. The checks must come after that.
kubelet-settled:
  cmd.run:
    - name: sleep 10
    - require:
      - cmd: kubelet-healthy
    - onchanges:
      - cmd: kubelet-restart
{%- endif %}

{%- if node.role != 'etcd' and kubernetes.pod_network != 'none' %}
{%- set wait = 'kubectl --kubeconfig /etc/kubernetes/kubelet.conf wait --for condition=Ready node/' ~ node.name %}

kubernetes-node-ready:
  cmd.run:
    - name: {{ wait }} --timeout 5s
    - unless: {{ wait }} --timeout 0
    # While the API server is away, each attempt fails at once.
    - retry: {attempts: 60, interval: 3}
    - require:
      - cmd: kubelet-healthy
{%- endif %}

{#- A plan has steps of its own for these. #}
{%- if node.role != 'etcd' and not in_turn and not pillar.get('kubernetes_adopting') %}
{%- from 'kubernetes/labels.jinja' import labels with context %}

kubernetes-rolled-out:
{%- if 'kubelet.node' in salt %}
  kubelet.rolled_out:
    - name: {{ node.name | json }}
    - kubectl: {{ node.bin }}/kubectl
    - control_plane: {{ node.role == 'master' }}
    - own_labels: {{ labels | json }}
    - require:
      - cmd: {{ 'kubelet-healthy' if kubernetes.pod_network == 'none' else 'kubernetes-node-ready' }}
{%- else %}
  test.configurable_test_state:
    - changes: false
    - warnings: ['this minion is too old to compare kubeadm, kube_proxy, api_names and taints with the cluster; see: orchctl run reconfigure --test']
{%- endif %}
{%- endif %}
{%- endif %}

# Restarts the kubelet if its program or settings changed since it started, in this run or in one that was cut off.
{%- from 'kubernetes/map.jinja' import kubernetes, node with context %}
{%- if node and node.joined %}
{#- An adopted node's unit leaves no mark as it starts, but systemd makes this link anew each time. #}
{%- set started = '/run/systemd/units/invocation:kubelet.service' if node.adopted else '/run/kubelet.started' %}
{%- set settings = '/var/lib/kubelet/config.yaml' if node.adopted else
      '/etc/kubernetes/kubelet.conf.d /etc/systemd/system/kubelet.service /etc/systemd/system/kubelet.service.d' %}

# Just after a reboot the minion can be up before the kubelet.
kubelet-first-start:
  cmd.run:
    - name: systemctl daemon-reload && systemctl start kubelet
    - unless: test -e {{ started }} || test -L {{ started }}

kubelet-restart:
  cmd.run:
    - name: systemctl daemon-reload && systemctl restart kubelet
    - unless: >-
        systemctl is-active --quiet kubelet &&
        newer=$(find {{ node.bin }}/kubelet {{ settings }} -cnewer {{ started }}) && [ -z "$newer" ]
    - require:
      - cmd: kubelet-first-start

kubelet-healthy:
  http.wait_for_successful_query:
    - name: http://127.0.0.1:{{ kubernetes.kubelet.get('healthzPort', 10248) | int }}/healthz
    - status: 200
    - wait_for: 120
    - request_interval: 0.5
    - onchanges:
      - cmd: kubelet-first-start
      - cmd: kubelet-restart

{%- if node.role != 'pool' and salt['pillar.get']('update:from', node.release) | string != node.release %}

# A static pod's UID is a hash of the kubelet's own Pod type, so a new kubelet replaces etcd and the API server
# a few seconds after it is healthy. The checks must come after that.
kubelet-settled:
  cmd.run:
    - name: sleep 10
    - require:
      - http: kubelet-healthy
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
      - http: kubelet-healthy
{%- endif %}
{%- endif %}

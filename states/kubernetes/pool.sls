# A node that runs a kubelet: every worker, and the control-plane nodes too. Workers join under the install plans.
{%- from 'kubernetes/map.jinja' import kubernetes, node with context %}
{%- if node and node.role != 'etcd' %}
{%- import 'kubernetes/kubeadm.jinja' as kubeadm with context %}
{%- from 'kubernetes/labels.jinja' import labels with context %}
{%- set joining = node.role == 'pool' and not node.joined and kubeadm.invitation %}

include:
  - kubernetes.node
  - haproxy
  - kubernetes.bridge

{%- if joining %}
{{ kubeadm.enter('join', kubeadm.join_configuration()) }}
{%- endif %}

{%- if labels and (joining or node.joined) %}
{%- set kubectl = 'kubectl --kubeconfig /etc/kubernetes/kubelet.conf' %}

kubernetes-labels:
  cmd.run:
    - name: {{ kubectl }} label --overwrite node {{ node.name }} {{ labels | join(' ') }}
    - unless: {{ kubectl }} get nodes --field-selector metadata.name={{ node.name }} --selector {{ labels | join(',') }} -o name | grep -q .
    - retry: {attempts: 5, interval: 3}
{%- if joining %}
    - require:
      - cmd: kubeadm-join
{%- endif %}
{%- endif %}
{%- endif %}

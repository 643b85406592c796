# The new kubeadm, and its upgrade of this node. The kubelet follows afterwards, in kubernetes.node. Only update applies this.
{%- from 'kubernetes/map.jinja' import kubernetes, node, announce, upgrade_marker with context %}
{%- from 'kubernetes/programs.jinja' import programs with context %}
{%- if node and node.behind %}

# While this is the node's release too, update knows that it has not finished.
kubernetes_upgrade_from:
  grains.present:
    - value: {{ salt['pillar.get']('update:from') | string | json }}
    - failhard: true

kubernetes-upgrade-begun:
  file.managed:
    - name: {{ upgrade_marker }}
    - replace: false
    - failhard: true

{{ programs(['kubeadm']) }}

kubeadm-upgrade:
  cmd.script:
    - source: salt://kubernetes/upgrade/kubeadm.sh
    - args: {{ [node.role, 'v' ~ node.version, upgrade_marker, kubernetes.ignore_preflight_errors | join(',')] | json }}
    - prepend_path: {{ node.bin }}
    - require:
      - {{ 'file: kubernetes-kubeadm' if node.version in kubernetes.files else 'pkg: kubernetes-packages' }}

{{ announce('kubernetes-upgraded', true, after='kubeadm-upgrade') }}

kubernetes-upgrade-over:
  file.absent:
    - name: {{ upgrade_marker }}
    - require:
      - grains: kubernetes-upgraded
{%- endif %}

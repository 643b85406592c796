# kubeadm, kubelet and kubectl at this node's release, from files or from a repository.
{%- from 'kubernetes/map.jinja' import kubernetes, node with context %}
{%- from 'kubernetes/programs.jinja' import programs with context %}
{%- if node %}
{%- if node.behind and not opts.test %}
  {{- raise('the kubelet would get ahead of the rest of this node; apply kubernetes.upgrade first, as the plan update does') }}
{%- endif %}
{#- The kubelet's package brings the standard CNI programs, which networks such as flannel call. #}
{%- set lacks_cni = kubernetes.pod_network != 'bridge' and node.version in kubernetes.files and node.role != 'etcd' and not node.adopted %}

kubernetes-tools:
  pkg.installed:
    - pkgs: {{ (node.tools + ([node.cni_package] if kubernetes.pod_network == 'bridge' or lacks_cni else [])) | json }}

{%- if lacks_cni %}

# They are copied, and only if they are missing, since a network may put its own there.
kubernetes-cni-programs:
  cmd.run:
    - name: mkdir -p /opt/cni/bin && cd {{ node.cni_dir }} && for name in *; do [ -e "/opt/cni/bin/$name" ] || cp -p "$name" /opt/cni/bin || exit; done
    - creates: [/opt/cni/bin/loopback, /opt/cni/bin/bridge, /opt/cni/bin/host-local, /opt/cni/bin/portmap]
    - require:
      - pkg: kubernetes-tools
{%- endif %}

{{ programs(['kubeadm', 'kubelet', 'kubectl']) }}
{%- endif %}

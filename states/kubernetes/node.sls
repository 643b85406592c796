# What control-plane nodes, workers and etcd hosts all need before they join.
{%- from 'kubernetes/map.jinja' import kubernetes, node with context %}
{%- from 'kubernetes/images.jinja' import images %}
{%- from 'kubernetes/daemons.jinja' import daemon, checked, kubelet_settings with context %}
{%- if node %}
{%- import 'kubernetes/fixed.jinja' as unchanged with context %}
{%- from 'containerd/map.jinja' import configures with context %}
{%- set check = daemon ~ ' check-kubelet ' ~ node.bin ~ '/kubelet' %}

include:
  - kubernetes.daemons
  - kubernetes.redhat
  - kubernetes.firewalld
  - containerd
  - kubernetes.programs
  - kubernetes.crictl

{%- if configures %}

# kubeadm names the pause image.
extend:
  containerd-configuration:
    file:
      - require:
        - sls: kubernetes.programs
{%- endif %}

kubernetes-modules:
  kmod.present:
    - mods: [overlay, br_netfilter]
    - persist: true

kubernetes-sysctl:
  sysctl.present:
    - names: [net.ipv4.ip_forward, net.bridge.bridge-nf-call-iptables]
    - value: 1
    - config: /etc/sysctl.d/90-kubernetes.conf
    - require:
      - kmod: kubernetes-modules

{{ images(kubernetes.images.get(node.version, []), node.role, for_kubelet=true) }}

{%- if node.adopted and kubernetes.kubelet %}

# Its own unit reads only this file, which each kubeadm upgrade writes anew.
kubelet-settings:
  file.serialize:
    - name: /var/lib/kubelet/config.yaml
    - serializer: yaml
    - merge_if_exists: true
    - dataset: {{ kubernetes.kubelet | json }}
    - check_cmd: {{ checked('kubelet', check) }}
    - require:
      - sls: kubernetes.daemons
      - sls: kubernetes.programs
{%- elif not node.adopted %}

kubelet-settings:
  file.serialize:
    - name: /etc/kubernetes/kubelet.conf.d/50-orch.conf
    - serializer: yaml
    - makedirs: true
    - dataset: {{ kubelet_settings | json }}
    - check_cmd: {{ checked('kubelet', check) }}
    - require:
      - sls: kubernetes.daemons
      - sls: kubernetes.programs

kubelet-unit:
  file.managed:
    - name: /etc/systemd/system/kubelet.service
    - source: salt://kubernetes/files/kubelet.service
    - check_cmd: {{ checked('kubelet') }}

# It has the name of the kubeadm package's drop-in, so as to replace it.
kubelet-command:
  file.managed:
    - name: /etc/systemd/system/kubelet.service.d/10-kubeadm.conf
    - source: salt://kubernetes/files/kubelet-command.conf
    - template: jinja
    - context: {node: {{ node | json }}}
    - makedirs: true
    - check_cmd: {{ checked('kubelet') }}

kubelet-reload-units:
  cmd.run:
    - name: systemctl daemon-reload
    - onchanges:
      - file: kubelet-unit
      - file: kubelet-command
{%- endif %}

{%- if not node.joined %}

# Set before joining, so that no node is ever in the cluster without it.
kubernetes-release:
  grains.present:
    - name: release
    - value: {{ node.release | json }}
    - require_in:
      - service: kubelet-enabled
{%- endif %}

# Joining requires this, and through it all of the above. kubernetes.restart restarts the kubelet.
kubelet-enabled:
  service.enabled:
    - name: kubelet
    - require:
      - sls: kubernetes.programs
      - id: containerd
      - sysctl: kubernetes-sysctl
{%- if not node.adopted %}
      - file: kubelet-settings
      - cmd: kubelet-reload-units
{%- endif %}
{%- endif %}

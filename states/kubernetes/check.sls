# Changes nothing. Reading a map checks its pillar, so the install plans fail here before any node is touched.
{%- from 'kubernetes/map.jinja' import kubernetes, node, role with context %}
{%- if role and not kubernetes %}
  {{- raise('the pillar kubernetes is missing, and this node has the role ' ~ role) }}
{%- endif %}
{%- if role and grains.swap_total and kubernetes.kubelet.get('failSwapOn', true) and salt['pillar.get']('linux:swap') is not false %}
  {{- raise('this node has swap, with which the kubelet does not start; set the pillar linux:swap or kubernetes:kubelet:failSwapOn to false') }}
{%- endif %}
{%- if node %}
  {%- import 'kubernetes/fixed.jinja' as unchanged with context %}
  {%- set waived = kubernetes.ignore_preflight_errors | map('lower') | select('in', ['systemverification', 'all']) | list %}
  {%- set allowed = waived and (node.adopted or kubernetes.kubelet.get('failCgroupV1') is false) %}
  {%- if node.minor >= '1.35' and not allowed and not salt['file.file_exists']('/sys/fs/cgroup/cgroup.controllers') %}
    {{- raise('this node has cgroup v1, which Kubernetes ' ~ node.minor ~ ' refuses; boot it with cgroup v2, or set the pillar ' ~
              'kubernetes:kubelet:failCgroupV1 to false and add SystemVerification to kubernetes:ignore_preflight_errors') }}
  {%- endif %}
{%- endif %}
{%- for name, key in {
      'linux': 'linux', 'minion': 'minion', 'openssh': 'openssh', 'ntp': 'ntp', 'docker': 'docker:host', 'helm': 'helm:client',
    }.items() if salt['pillar.get'](key, none) is not none %}
  {%- import name ~ '/map.jinja' as checked with context %}
{%- endfor %}
{%- if salt['pillar.get']('minion:cert', none) is not none %}
  {%- import 'minion/cert.jinja' as checked with context %}
{%- endif %}
{%- if role or salt['pillar.get']('docker:host') %}
  {%- import 'containerd/map.jinja' as checked with context %}
{%- endif %}

pillar-is-sound:
  test.nop

# What a small system of the Red Hat family lacks.
{%- from 'kubernetes/map.jinja' import node with context %}
{%- if node and not node.joined and grains.os_family == 'RedHat' %}

kubernetes-tar:
  pkg.installed:
    - name: tar

# From version 10 on, br_netfilter is here. The newest package may be for a kernel that does not run.
kubernetes-kernel-modules:
  pkg.installed:
    - name: kernel-modules-extra
    - version: {{ grains.get('kernelrelease', '') | replace('.' ~ grains.get('cpuarch'), '') | json }}
    - unless: modprobe --dry-run br_netfilter
    - require_in:
      - kmod: kubernetes-modules
{%- endif %}

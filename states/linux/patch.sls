# Upgrades every package that is not held. The plan patch applies this, and the highstate does not.
{%- set held = [] %}
{%- for name in ['kubeadm', 'kubelet', 'kubectl'] if pillar.get('kubernetes') and salt['pkg.version'](name) %}
  {%- do held.append(name) %}
{%- endfor %}

{%- if held %}
{%- from 'kubernetes/versionlock.jinja' import versionlock with context %}
{{- versionlock('linux-patch-held') }}

linux-patch-held:
  pkg.held:
    - pkgs: {{ held | json }}
    - require_in:
      - pkg: linux-patch
{%- endif %}

linux-patch:
  pkg.uptodate:
    - refresh: false
    # A new kernel is a new package.
    - dist_upgrade: {{ (grains.os_family == 'Debian') | json }}

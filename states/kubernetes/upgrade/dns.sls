# Gives CoreDNS the control plane's version, and leaves the rollout to the step kube.roll_dns.
{%- from 'kubernetes/upgrade/addon.jinja' import due, marker, upgraded with context %}
{%- from 'kubernetes/dns.jinja' import patches, patched %}
{%- if due %}
{{ patched('kubeadm-coredns', paused=true) }}
{{ upgraded('coredns', 'deployment', '--patches ' ~ patches) }}

kubeadm-addons-done:
  file.absent:
    - name: {{ marker }}
    - require:
      - cmd: kubeadm-coredns
{%- endif %}

# Brings kube-proxy to the control plane's version.
{%- from 'kubernetes/upgrade/addon.jinja' import due, upgraded with context %}
{%- if due %}
{{ upgraded('kube-proxy', 'daemonset') }}
{%- endif %}

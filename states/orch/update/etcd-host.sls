# A dedicated etcd host's turn.
{%- from 'orch/roll/settings.jinja' import update, restart, services, ready, reboot, health with context %}
{%- from 'orch/update/containerd.jinja' import new_containerd with context %}

etcd-before: {etcd.healthy: {{ ready | json }}}
pre-reboot: orch.migrations
{{- new_containerd() }}
{%- if due.behind %}
configure: {salt.state: [sls: 'etcd.server,kubernetes.master,kubernetes.pool', repeat: true]}
{%- endif %}
{%- if due.behind and update.get('hook') %}
hook: {salt.state: [sls: {{ update.hook | json }}]}
{%- endif %}
{%- if restart != 'services' %}
reboot: {orch.reboot: {{ reboot | json }}}
{%- endif %}
post-reboot: orch.migrations
init: orch.migrations
{%- if due.behind or due.needs_reboot %}
kubelet: {salt.state: [sls: kubernetes.restart, repeat: true]}
{%- endif %}
{%- if due.behind %}
etcd-member: {salt.state: [sls: etcd.server.upgrade]}
{%- endif %}
{%- if due.behind or due.needs_reboot %}
highstate: {salt.state: [highstate: true, repeat: true]}
{%- endif %}
{%- if due.behind and restart == 'auto' %}
reboot-if-now-required: {orch.reboot: [when: required, once: true, timeout: {{ update.get('reboot_timeout') | json }}]}
{%- endif %}
{%- for service in services %}
{{ ('restart ' ~ service) | json }}: {salt.function: [name: service.restart, arg: [{{ service | json }}]]}
{%- endfor %}
post-start-services: orch.migrations
etcd-after: {etcd.healthy: {{ ready | json }}}
health: {orch.gate: {{ (health + [{'repeat': true}]) | json }}}
{%- if due.behind %}
release: orch.release
{%- endif %}

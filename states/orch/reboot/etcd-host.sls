# A dedicated etcd host's turn.
{%- from 'orch/roll/settings.jinja' import update, ready, health with context %}

etcd-before: {etcd.healthy: {{ ready | json }}}
reboot: {orch.reboot: [when: always, timeout: {{ update.get('reboot_timeout') | json }}]}
etcd-after: {etcd.healthy: {{ ready | json }}}
health: {orch.gate: {{ health | json }}}

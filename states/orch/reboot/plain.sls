# The turn of a node that is in no Kubernetes cluster.
{%- from 'orch/roll/settings.jinja' import update, health with context %}

reboot: {orch.reboot: [when: always, timeout: {{ update.get('reboot_timeout') | json }}]}
health: {orch.gate: {{ health | json }}}
soak: {orch.soak: {{ health | json }}}

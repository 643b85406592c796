# The rollback of a node that is in no Kubernetes cluster.
{%- from 'orch/roll/settings.jinja' import restart, services, reboot, health with context %}

undo: orch.undo
rollback: orch.migrations
{%- if restart != 'services' %}
reboot: {orch.reboot: {{ reboot | json }}}
{%- endif %}
{%- for service in services %}
{{ ('restart ' ~ service) | json }}: {salt.function: [name: service.restart, arg: [{{ service | json }}]]}
{%- endfor %}
health: {orch.gate: {{ health | json }}}

# The turn of a node that is in no Kubernetes cluster.
{%- from 'orch/roll/settings.jinja' import update, restart, services, reboot, health with context %}

pre-reboot: orch.migrations
{%- if due.behind and update.get('hook') %}
hook: {salt.state: [sls: {{ update.hook | json }}]}
{%- endif %}
{%- if restart != 'services' %}
reboot: {orch.reboot: {{ reboot | json }}}
{%- endif %}
post-reboot: orch.migrations
init: orch.migrations
{%- if due.behind or due.needs_reboot %}
highstate: {salt.state: [highstate: true]}
{%- endif %}
{%- if due.behind and restart == 'auto' %}
reboot-if-now-required: {orch.reboot: [when: required, once: true, timeout: {{ update.get('reboot_timeout') | json }}]}
{%- endif %}
{%- for service in services %}
{{ ('restart ' ~ service) | json }}: {salt.function: [name: service.restart, arg: [{{ service | json }}]]}
{%- endfor %}
post-start-services: orch.migrations
health: {orch.gate: {{ health | json }}}
soak: {orch.soak: {{ health | json }}}
{%- if due.behind %}
release: orch.release
{%- endif %}

# One node's turn: control-plane.sls, etcd-host.sls, worker.sls or plain.sls.
{%- if due.behind or due.needs_reboot or due.disruptive %}
{%- from 'orch/roll/kind.jinja' import kind with context %}
include: [orch.update.{{ kind }}]
{%- else %}
{%- from 'orch/roll/settings.jinja' import health with context %}
# This node has only migrations pending, and stays in service.
pre-reboot: orch.migrations
post-reboot: orch.migrations
init: orch.migrations
post-start-services: orch.migrations
health: {orch.gate: {{ health | json }}}
soak: {orch.soak: {{ health | json }}}
{%- endif %}

# What follows a failed turn, with update:on_failure rollback: control-plane.sls, etcd-host.sls, worker.sls or plain.sls.
{%- from 'orch/roll/settings.jinja' import health with context %}
{%- if due.behind or due.needs_reboot or due.disruptive %}
{%- from 'orch/roll/kind.jinja' import kind with context %}
{%- if kind in ['control-plane', 'etcd-host'] and due.behind
      and pillar.releases[due.release].get('kubernetes') != pillar.releases[pillar.release].get('kubernetes') %}
kubernetes: {test.fail_without_changes: [comment: 'a control-plane node or an etcd host is never taken back to an earlier version; fix it, and resume']}
{%- else %}
include: [orch.update.rollback.{{ kind }}]
{%- endif %}
{%- else %}
# This node had only migrations pending, and has stayed in service.
undo: orch.undo
rollback: orch.migrations
health: {orch.gate: {{ health | json }}}
{%- endif %}

# One node's turn: control-plane.sls, etcd-host.sls, worker.sls or plain.sls.
{%- from 'orch/roll/kind.jinja' import kind with context %}
include: [orch.reboot.{{ kind }}]

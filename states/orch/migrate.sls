# Runs the one-off migrations that are pending, and nothing else.
{%- from 'orch/roll/settings.jinja' import update, cluster with context %}

include:
  - orch.update.sequence

select: {orch.select: [tgt: '*', due: migrations, order: first]}
{%- if cluster %}
# A migration that takes no node out of service may be what fixes the cluster.
check: {kube.check: [if_draining: true, force: {{ update.get('force_drain') | json }}, order: 1]}
{%- endif %}

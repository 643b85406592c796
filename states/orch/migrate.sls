# Runs the one-off migrations that are pending, and nothing else.
{%- import 'orch/roll/steps.jinja' as steps with context %}

include:
  - orch.update.sequence

select:
  orch.select:
    - tgt: '*'
    - due: migrations
    - order: first

{%- if steps.cluster %}

# A migration that takes no node out of service may be what fixes the cluster.
check:
  kube.check:
    - if_draining: true
    - force: {{ steps.update.get('force_drain') | json }}
    - order: 1
{%- endif %}

# Takes the nodes that are behind to the pillar's release.
{%- from 'orch/roll/settings.jinja' import update, members with context %}
{%- set replacing = update.get('strategy') == 'replace' %}

include:
  - orch.update.{{ 'replace' if replacing else 'sequence' }}

select: {orch.select: [tgt: {{ update.get('tgt', members) | json }}, due: {{ 'replace' if replacing else 'update' }}, order: first]}

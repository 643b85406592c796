# Rolls out what has changed in the pillars kubernetes and containerd. The release stays as it is, and no node is drained.
{%- from 'orch/roll/settings.jinja' import update, members, window with context %}
{%- import 'orch/install/settings.jinja' as checked with context %}
{%- from 'orch/reconfigure/steps.jinja' import every_node with context %}

select: {orch.select: [tgt: {{ update.get('tgt', members) | json }}, due: always]}
{%- if window %}
window: {orch.window: [window: {{ window | json }}]}
{%- endif %}
check: kube.check
check-pillar: {salt.state: [tgt: {{ members }}, sls: kubernetes.check]}
cluster-settings: kube.configure
{{ every_node() }}

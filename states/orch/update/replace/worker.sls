# A worker machine's turn.
{%- from 'orch/roll/settings.jinja' import drain with context %}
{%- set own, timeout = ('L@' ~ node) | json, salt['pillar.get']('update:replace:timeout', none) %}

{%- if slot.old_is_node %}
begin: machine.begin
{{ ('drain ' ~ node) | json }}: {kube.drain: {{ ([{'tgt': 'L@' ~ node}, {'limit': false}, {'optional': true}] + drain) | json }}}
pre-reboot: orch.migrations
{{ ('stop ' ~ node) | json }}: {salt.state: [tgt: {{ own }}, limit: false, sls: kubernetes.leave, pillar: {kubernetes_leaving: {{ [node] | json }}}]}
{{ ('node ' ~ node) | json }}: {kube.delete_node: [tgt: {{ own }}, limit: false]}
key: orch.delete_key
{%- endif %}
{%- if slot.old %}
delete: {machine.delete: [timeout: {{ timeout | json }}]}
{%- endif %}
create: {machine.create: [timeout: {{ timeout | json }}]}
{#- A test has no new node to ask. #}
{%- if not run.test %}
join: {orch.rolling: [tgt: {{ ('L@' ~ slot.name) | json }}, sls: orch.update.replace.join-worker]}
{%- endif %}

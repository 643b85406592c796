# A worker's rollback.
{%- from 'orch/roll/settings.jinja' import update, restart, services, drain, reboot, health with context %}
{%- set version = pillar.releases[due.release].get('kubernetes') if due.behind else none %}

drain: {kube.drain: {{ drain | json }}}  # One that fails its soak has pods again.
undo: orch.undo
facts: {salt.state: [sls: kubernetes.upgrade.undone]}
rollback: orch.migrations
{%- if restart != 'services' %}
reboot: {orch.reboot: {{ reboot | json }}}
{%- endif %}
kubelet: {salt.state: [sls: kubernetes.upgrade.undone-restart, pillar: {kubernetes_turn: true}]}
{%- for service in services %}
{{ ('restart ' ~ service) | json }}: {salt.function: [name: service.restart, arg: [{{ service | json }}]]}
{%- endfor %}
ready: {kube.wait: [version: {{ version | json }}, timeout: {{ update.get('ready_timeout') | json }}]}
probe: {kube.probe: [timeout: {{ update.get('ready_timeout') | json }}]}
health: {orch.gate: {{ health | json }}}
uncordon: kube.uncordon

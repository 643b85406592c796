# The rollback of a dedicated etcd host whose version of Kubernetes has not changed.
{%- from 'orch/roll/settings.jinja' import restart, services, ready, reboot, health with context %}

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
etcd-after: {etcd.healthy: {{ ready | json }}}
health: {orch.gate: {{ health | json }}}

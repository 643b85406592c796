# The rollback of a control-plane node whose version of Kubernetes has not changed.
{%- from 'orch/roll/settings.jinja' import restart, services, drain, ready, reboot, health with context %}

drain: {kube.drain: {{ drain | json }}}
undo: orch.undo
facts: {salt.state: [sls: kubernetes.upgrade.undone]}
rollback: orch.migrations
{%- if restart != 'services' %}
prepare-reboot: {salt.state: [sls: kubernetes.master.shutdown]}
reboot: {orch.reboot: {{ reboot | json }}}
{%- endif %}
kubelet: {salt.state: [sls: kubernetes.upgrade.undone-restart, pillar: {kubernetes_turn: true}]}
{%- for service in services %}
{{ ('restart ' ~ service) | json }}: {salt.function: [name: service.restart, arg: [{{ service | json }}]]}
{%- endfor %}
ready: {kube.wait: {{ ready | json }}}
etcd-after: {etcd.healthy: {{ ready | json }}}
probe: {kube.probe: {{ ready | json }}}
health: {orch.gate: {{ health | json }}}
uncordon: kube.uncordon

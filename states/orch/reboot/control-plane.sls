# A control-plane node's turn.
{%- from 'orch/roll/settings.jinja' import update, drain, ready, health with context %}

etcd-before: {etcd.healthy: {{ ready | json }}}
drain: {kube.drain: {{ drain | json }}}
prepare-reboot: {salt.state: [sls: kubernetes.master.shutdown]}
reboot: {orch.reboot: [when: always, timeout: {{ update.get('reboot_timeout') | json }}]}
ready: {kube.wait: {{ ready | json }}}
etcd-after: {etcd.healthy: {{ ready | json }}}
probe: {kube.probe: {{ ready | json }}}
health: {orch.gate: {{ health | json }}}
uncordon: kube.uncordon

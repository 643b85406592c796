# Joins a new control-plane machine as the install plans would, but at the run's release, and sees that it works.
{%- from 'orch/roll/settings.jinja' import update, ready, health with context %}
{%- from 'orch/install/settings.jinja' import base, joined with context %}
{%- set own, version = ('L@' ~ node) | json, pillar.releases[pillar.release].kubernetes | json %}

new-check: {salt.state: [tgt: {{ own }}, sls: kubernetes.check, optional: true]}
new-refresh: {salt.state: [tgt: {{ own }}, sls: kubernetes.facts, optional: true]}
new-base: {salt.state: [tgt: {{ own }}, sls: '{{ base }}', optional: true]}
prepare: {salt.state: [tgt: {{ own }}, sls: 'docker.host,etcd.server,kubernetes.pool', optional: true]}
version: {kube.set_version: [version: {{ version }}]}
join: {orch.rolling: [sls: orch.install.join-master]}
haproxy: {salt.state: [tgt: '(master or pool) and {{ joined }}', sls: haproxy]}
post-reboot: orch.migrations
init: orch.migrations
inherit: machine.inherit
labels: kube.label
highstate: {salt.state: [highstate: true]}
post-start-services: orch.migrations
ready: {kube.wait: [version: {{ version }}, timeout: {{ update.get('ready_timeout') | json }}]}
etcd-after: {etcd.healthy: {{ ready | json }}}
probe: {kube.probe: {{ ready | json }}}
health: {orch.gate: {{ health | json }}}
end: machine.end

# Joins a new worker machine as the install plans would, but at the run's release, and sees that it works.
{%- from 'orch/roll/settings.jinja' import update, health with context %}
{%- from 'orch/install/settings.jinja' import base, on_master, join with context %}
{%- set own, version = ('L@' ~ node) | json, pillar.releases[pillar.release].kubernetes | json %}

new-check: {salt.state: [tgt: {{ own }}, sls: kubernetes.check, optional: true]}
new-refresh: {salt.state: [tgt: {{ own }}, sls: kubernetes.facts, optional: true]}
new-base: {salt.state: [tgt: {{ own }}, sls: '{{ base }}', optional: true]}
prepare: {salt.state: [tgt: {{ own }}, sls: 'docker.host,etcd.server,kubernetes.pool', optional: true]}
worker-ca: {salt.function: {{ (join.ca + on_master) | json }}}
worker-token: {salt.function: {{ (join.token + on_master) | json }}}
# The taint keeps pods off until machine.inherit swaps it for those of the old node.
join: {salt.state: [sls: kubernetes.pool, pillar: {kubernetes_join: {invited: true}, kubernetes: {taints: [{key: orch/joining, effect: NoSchedule}]}}]}
post-reboot: orch.migrations
init: orch.migrations
inherit: machine.inherit
labels: kube.label
highstate: {salt.state: [highstate: true]}
post-start-services: orch.migrations
ready: {kube.wait: [version: {{ version }}, timeout: {{ update.get('ready_timeout') | json }}]}
probe: {kube.probe: [timeout: {{ update.get('ready_timeout') | json }}]}
health: {orch.gate: {{ health | json }}}
end: machine.end

# Joins a new machine as the install plans would, but at the run's release, and sees that it works.
{%- from 'orch/roll/steps.jinja' import update with context %}
{%- import 'orch/install/steps.jinja' as install with context %}
{%- set own, version = 'L@' ~ node, pillar.releases[pillar.release].kubernetes %}

{{ install.check('new', own) }}
{{ install.base('new', own) }}
{{ install.apply('prepare', own, 'docker.host,etcd.server,kubernetes.pool') }}

{%- if slot.role == 'master' %}

version:
  kube.set_version:
    - version: {{ version | json }}

join:
  orch.rolling:
    - sls: orch.install.join-master

haproxy:
  salt.state:
    - tgt: (master or pool) and {{ install.joined }}
    - sls: haproxy

{%- else %}

{{ install.invite('worker') }}

# The taint keeps pods off until machine.inherit swaps it for those of the old node.
join:
  salt.state:
    - sls: kubernetes.pool
    - pillar: {kubernetes_join: {invited: true}, kubernetes: {taints: [{key: orch/joining, effect: NoSchedule}]}}
{%- endif %}

post-reboot:
  orch.migrations: []

init:
  orch.migrations: []

inherit:
  machine.inherit: []

highstate:
  salt.state:
    - highstate: true

post-start-services:
  orch.migrations: []

ready:
  kube.wait:
    - version: {{ version | json }}
    - timeout: {{ update.get('ready_timeout') | json }}

{%- if slot.role == 'master' %}

etcd-after:
  etcd.healthy:
    - timeout: {{ update.get('ready_timeout') | json }}
{%- endif %}

end:
  machine.end: []

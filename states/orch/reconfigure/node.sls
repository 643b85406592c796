# One node's turn. It restarts only what has new settings, and goes back to the old ones if the node then does not work.
{%- from 'orch/roll/settings.jinja' import ready, health with context %}
{%- from 'orch/roll/kind.jinja' import kind with context %}
{%- set if_changed = [{'onchanges': ['configure']}, {'repeat': true}] %}

{%- if due.behind %}
updated: test.nop  # It has had a turn in this run.
{%- else %}
keep: {salt.state: [sls: kubernetes.daemons, pillar: {kubernetes_turn: true}, repeat: true]}
configure:
  salt.state:
    - sls: etcd.server,kubernetes.master,kubernetes.pool,kubernetes.restart
    - exclude: [id: kubernetes-node-ready]
    - pillar: {kubernetes_turn: true}
    - repeat: true
{%- if kind == 'etcd-host' %}
ready: {etcd.healthy: {{ (ready + if_changed) | json }}}
{%- else %}
ready: {kube.wait: {{ (ready + [{'repeat': true}]) | json }}}
probe: {kube.probe: {{ (ready + if_changed) | json }}}
{%- endif %}
health: {orch.gate: {{ (health + if_changed) | json }}}
restore: {salt.state: [sls: kubernetes.restore, onfail: [configure, ready, health{{ ', probe' if kind != 'etcd-host' else '' }}]]}
{%- endif %}

{%- if kind != 'etcd-host' %}
labels: kube.label
{%- endif %}

{%- if kind != 'etcd-host' and not due.behind and not run.test %}
# An earlier run may have left it out of service.
probe-if-cordoned: {kube.probe: {{ (ready + [{'if_cordoned': true}]) | json }}}
health-before-traffic: {orch.gate: {{ health | json }}}
uncordon: kube.uncordon
{%- endif %}

# The turn of a node whose upgrade did not finish, in an update to the release that it was leaving.
{%- from 'orch/roll/settings.jinja' import drain, ready, health with context %}

call-off: {salt.state: [sls: kubernetes.upgrade.revert]}
drain: {kube.drain: {{ drain | json }}}
{#- A test has not called the upgrade off, so these states would refuse the node. #}
{%- if not run.test %}
configure: {salt.state: [sls: 'etcd.server,kubernetes.master,kubernetes.pool,kubernetes.restart', pillar: {kubernetes_turn: drained}, repeat: true]}
highstate: {salt.state: [highstate: true, pillar: {kubernetes_turn: drained}]}
{%- endif %}
ready: {kube.wait: {{ (ready + [{'version': pillar.releases[pillar.release].kubernetes}]) | json }}}
probe: {kube.probe: {{ ready | json }}}
health: {orch.gate: {{ health | json }}}
uncordon: kube.uncordon
finished: {salt.function: [name: grains.delkey, arg: [kubernetes_upgrade_from]]}

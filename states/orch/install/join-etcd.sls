# Makes one new host a member of etcd. The first finds no other to take the CA from, and makes it.
{%- from 'orch/install/settings.jinja' import on_etcd, join with context %}

etcd-ca: {salt.function: {{ (join.etcd_ca + on_etcd) | json }}}
join: {salt.state: [sls: 'etcd.server.setup,etcd.server', pillar: {kubernetes_join: {invited: true}}]}

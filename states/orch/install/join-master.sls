# Joins one new control-plane node. The first finds no other to invite it, and founds the cluster.
{%- from 'orch/install/settings.jinja' import joined, on_master, on_etcd, join with context %}

# A cluster that was founded without its etcd hosts could never move to them.
etcd-first:
  salt.function:
    - name: test.exception
    - tgt: etcd and not master and not {{ joined }}
    - arg: ['this etcd host must join before any control-plane node; run the plan without --limit']
    - limit: false
    - optional: true

# Such a node would invite nobody, and this one would found a second cluster beside it.
none-foreign:
  salt.function:
    - name: test.exception
    - tgt: master and G@kubernetes_node:* and not G@kubernetes_joined:*
    - arg: ['orch adds no node to a cluster that it did not build; join the new one with kubeadm, and then run: orchctl run adopt']
    - limit: false
    - optional: true

etcd-client: {salt.function: {{ (join.etcd_client + on_etcd) | json }}}
master-ca: {salt.function: {{ (join.ca + on_master) | json }}}
master-token: {salt.function: {{ (join.token + on_master) | json }}}
master-certificates: {salt.function: {{ (join.certificates + on_master) | json }}}
join: {salt.state: [sls: kubernetes.master, pillar: {kubernetes_join: {invited: true}}]}
master-revoke: {salt.function: {{ (join.revoke_all + on_master) | json }}}

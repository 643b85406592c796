# Joins one new control-plane node. The first finds no other to invite it, and founds the cluster.
{%- import 'orch/install/steps.jinja' as steps with context %}

# A cluster that was founded without its etcd hosts could never move to them.
etcd-first:
  salt.function:
    - name: test.exception
    - tgt: etcd and not master and not {{ steps.joined }}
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

{{ steps.secret('etcd-client', 'etcd and not master', 'etcd',
                'tar -czC /etc/kubernetes/pki etcd/ca.crt apiserver-etcd-client.crt apiserver-etcd-client.key | base64 -w0') }}
{{ steps.invite('master') }}

{#- This phase reads settings from a file only. It needs the cluster's to find the certificates of external etcd,
    and an address on a node with no default route. #}
{%- set upload %}
set -e
address=$(sed -n 's/.*--advertise-address=//p' /etc/kubernetes/manifests/kube-apiserver.yaml)
cluster=$(kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system get configmap kubeadm-config -o 'jsonpath={.data.ClusterConfiguration}')
said=$(kubeadm init phase upload-certs --upload-certs --config /dev/stdin <<END
$cluster
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $address}
END
)
echo "$said" | tail -n 1
{%- endset %}
{{ steps.secret('master-certificates', 'master', 'certificate_key', upload) }}

join:
  salt.state:
    - sls: kubernetes.master
    - pillar: {kubernetes_join: {invited: true}}

{{ steps.revoke('master') }}

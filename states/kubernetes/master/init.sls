# A control-plane node. Under the install plans, the first one founds the cluster and the others join it.
{%- from 'kubernetes/map.jinja' import node, find, announce with context %}
{%- if node and node.role == 'master' %}
{%- import 'kubernetes/kubeadm.jinja' as kubeadm with context %}

include:
  - kubernetes.node
  - haproxy

{%- if kubeadm.invitation and node.joined %}
{#- An earlier attempt joined, and ended before it could say so. #}
{{ announce('kubernetes-joined', true) }}
{%- elif kubeadm.invitation %}
  {%- set masters, etcd_hosts = {}, {} %}
  {%- do find(masters, 'master', joined=true) %}
  {%- do find(etcd_hosts, 'etcd and not master', joined=true) %}

  {%- if masters or 'token' in kubeadm.invitation %}
{{ kubeadm.enter('join', kubeadm.join_configuration()) }}
  {%- else %}
    {%- do find(masters, 'master') %}
    {%- for id, other in masters.items() if id != grains.id and other.get('started') %}
      {{- raise(id ~ ' has begun to found this cluster; finish that first, with: orchctl run install.control') }}
    {%- endfor %}
{{ announce('kubernetes-founding', false, started=true) }}
    - require_in:
      - cmd: kubeadm-init
    {%- set external = {
          'endpoints': [],
          'caFile': '/etc/kubernetes/pki/etcd/ca.crt',
          'certFile': '/etc/kubernetes/pki/apiserver-etcd-client.crt',
          'keyFile': '/etc/kubernetes/pki/apiserver-etcd-client.key',
        } %}
    {%- for host in etcd_hosts.values() %}
      {%- do external.endpoints.append('https://' ~ host.address ~ ':2379') %}
    {%- endfor %}
{{ kubeadm.enter('init', kubeadm.init_configuration({'external': external} if etcd_hosts else {'local': {}}, founds_cluster=true)) }}
  {%- endif %}
{%- endif %}
{%- endif %}

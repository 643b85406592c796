# Notes that kube-proxy and CoreDNS are behind the control plane, since joining does not upgrade them.
{%- from 'kubernetes/map.jinja' import node, find with context %}
{%- from 'kubernetes/upgrade/addon.jinja' import marker with context %}
{%- set masters = {} %}
{%- do find(masters, 'master', joined=true) if node %}
{%- if node and node.role == 'master' and not masters.values() | rejectattr('version', 'eq', node.version) | list %}
{%- set image = "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system get daemonset kube-proxy --ignore-not-found -o 'jsonpath={..image}'" %}

kubeadm-addons:
  cmd.run:
    - unless: {{ (image ~ ' | grep -qF :v' ~ node.version) | json }}
{%- if node.minor == '1.31' %}
    # They have no phase of their own yet. kubeadm succeeds and does nothing while the pod of an old API server is still listed.
    - name: {{ ('kubeadm upgrade node phase control-plane && image=$(' ~ image ~ ') && ! printf %s "$image" | grep -vF :v' ~ node.version) | json }}
    - retry: {attempts: 10, interval: 10}
{%- else %}
    - name: touch {{ marker }}
{%- endif %}
{%- endif %}

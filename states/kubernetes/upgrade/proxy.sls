# Brings kube-proxy to the control plane's version. kubeadm would also add one to a cluster that has none.
{%- from 'kubernetes/upgrade/addon.jinja' import due, upgraded with context %}
{%- if due %}
{{ upgraded('kube-proxy') }}
    - unless: >-
        found=$(kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system get daemonset kube-proxy --ignore-not-found -o name) &&
        [ -z "$found" ]
{%- endif %}

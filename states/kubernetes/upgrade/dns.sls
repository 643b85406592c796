# Brings CoreDNS to the control plane's version. Every kube-proxy and the API must be up, or lookups go to pods that have stopped.
{%- from 'kubernetes/upgrade/addon.jinja' import due, marker, upgraded with context %}
{%- if due %}
{{ upgraded('coredns') }}

coredns-rolled-out:
  cmd.run:
    - name: kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system rollout status deployment --selector k8s-app=kube-dns --timeout 3m
    - retry: {attempts: 3, interval: 5}
    - require:
      - cmd: kubeadm-coredns

kubeadm-addons-done:
  file.absent:
    - name: {{ marker }}
    - require:
      - cmd: coredns-rolled-out
{%- endif %}

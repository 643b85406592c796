# The part of a turn that upgrades containerd. It comes before kubeadm, so that even a control-plane node has a way back.
{%- from 'orch/roll/settings.jinja' import ready with context %}
{%- from 'orch/roll/kind.jinja' import kind with context %}

upgrade: {salt.state: [sls: kubernetes.upgrade.containerd]}
{%- if kind == 'etcd-host' %}
ready: {etcd.healthy: {{ ready | json }}}
{%- else %}
probe: {kube.probe: {{ ready | json }}}
{%- endif %}

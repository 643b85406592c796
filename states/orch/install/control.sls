# The control-plane nodes and dedicated etcd hosts. New nodes are prepared together and join one by one;
# nodes that have joined are changed one by one.
{%- from 'orch/install/settings.jinja' import control, joined, base, turn with context %}

control-check: {salt.state: [tgt: '{{ control }}', sls: kubernetes.check, optional: true]}
control-refresh: {salt.state: [tgt: '{{ control }}', sls: kubernetes.facts, optional: true]}
control-base: {salt.state: [tgt: '{{ control }}', sls: '{{ base }}', optional: true]}
control-docker: {salt.state: [tgt: '{{ control }} and I@docker:host', sls: docker.host, {{ turn }}, batch: 1, optional: true]}
control-prepare: {salt.state: [tgt: '{{ control }} and not {{ joined }}', sls: 'etcd.server,kubernetes.pool', optional: true]}

etcd: {salt.state: [tgt: 'etcd and not master and {{ joined }}', sls: etcd.server, {{ turn }}, batch: 1, optional: true]}
etcd-join: {orch.rolling: [tgt: 'etcd and not master and not {{ joined }}', sls: orch.install.join-etcd, optional: true]}

masters-join: {orch.rolling: [tgt: 'master and not {{ joined }}', sls: orch.install.join-master, optional: true]}
masters: {salt.state: [tgt: master, sls: 'kubernetes.master,kubernetes.pool', {{ turn }}, batch: 1, optional: true]}
setup: {salt.state: [tgt: master, sls: kubernetes.master.setup, first: true, optional: true]}
addons: {kube.addons: [wait: false, optional: true]}  # Their pods may need workers, which join later.

control-restart: {salt.state: [tgt: '{{ control }}', sls: kubernetes.restart, {{ turn }}, batch: 1, optional: true]}
cluster-settings: {kube.configure: [optional: true]}
control-labels: {kube.label: [tgt: 'master and {{ joined }}', optional: true]}
control-helm: {salt.state: [tgt: '{{ control }} and I@helm:client', sls: helm, batch: 1, optional: true]}

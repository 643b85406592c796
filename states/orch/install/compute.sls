# The workers, and other nodes that want Docker or Helm. All that it asks of a control-plane node is a token, if a worker is to join.
{%- from 'orch/install/settings.jinja' import compute, joined, base, turn, on_master, join with context %}
{%- set workers = 'pool and not master' %}
{%- set if_new = [{'onchanges': ['workers-new']}] %}

compute-check: {salt.state: [tgt: '{{ compute }}', sls: kubernetes.check, optional: true]}
compute-refresh: {salt.state: [tgt: {{ workers }}, sls: kubernetes.facts, optional: true]}
compute-base: {salt.state: [tgt: {{ workers }}, sls: '{{ base }}', optional: true]}
compute-docker: {salt.state: [tgt: '{{ compute }} and I@docker:host and not {{ joined }}', sls: docker.host, optional: true]}
workers-prepare: {salt.state: [tgt: '{{ workers }} and not {{ joined }}', sls: kubernetes.pool, optional: true]}
workers: {salt.state: [tgt: '{{ workers }} and {{ joined }}', sls: 'docker.host,kubernetes.pool', {{ turn }}, batch: 25%, optional: true]}

workers-new: {salt.function: [tgt: '{{ workers }} and not {{ joined }}', name: test.ping, optional: true]}
workers-ca: {salt.function: {{ (join.ca + on_master + if_new) | json }}}
workers-token: {salt.function: {{ (join.token + on_master + if_new) | json }}}
workers-join: {salt.state: [tgt: '{{ workers }} and not {{ joined }}', sls: kubernetes.pool, pillar: {kubernetes_join: {invited: true}}, optional: true]}
workers-revoke: {salt.function: {{ (join.revoke_tokens + on_master + if_new) | json }}}

compute-restart: {salt.state: [tgt: {{ workers }}, sls: kubernetes.restart, {{ turn }}, batch: 25%, optional: true]}
compute-labels: {kube.label: [tgt: '{{ workers }} and {{ joined }}', optional: true]}
compute-helm: {salt.state: [tgt: '{{ compute }} and I@helm:client', sls: helm, batch: 1, optional: true]}

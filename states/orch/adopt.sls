# Takes over a cluster that kubeadm built, at the pillar's release. It changes nothing but the grain release.
{%- from 'orch/roll/settings.jinja' import members with context %}
{%- from 'kubernetes/settings.jinja' import kubernetes with context %}
{%- if not kubernetes %}
  {{- raise("the pillar kubernetes is missing; a run sees the pillar of a node with no role, so give it to '*' in the pillar's top file") }}
{%- endif %}

check:
  kube.check:
    - adopt: {{ pillar.release | string | json }}

a-highstate-would:
  salt.state:
    - tgt: {{ members }}
    - highstate: true
    - test: true
    - pillar: {release: {{ pillar.release | json }}, kubernetes_adopting: true}

release:
  salt.function:
    - name: grains.setval
    - tgt: {{ members }}
    - kwarg: {key: release, val: {{ pillar.release | json }}}

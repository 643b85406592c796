# Builds a Kubernetes cluster, or adds nodes to one.
{%- from 'kubernetes/settings.jinja' import kubernetes with context %}
include:
  - orch.install.check
  - orch.install.control
  - orch.install.compute

{%- if kubernetes and kubernetes.pod_network != 'none' %}

network: kube.probe_network
{%- endif %}

# A chart may need workers to run its hooks on.
extend:
  control-helm:
    salt.state:
      - order: last

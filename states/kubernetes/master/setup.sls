# What the cluster needs once, from one control-plane node: its pod network. One that the release names is left to the step kube.addons.
{%- from 'kubernetes/map.jinja' import kubernetes, node, releases with context %}
{%- from 'kubernetes/master/manifest.jinja' import applied %}
{%- if node and node.role == 'master' %}

{%- if kubernetes.pod_network == 'bridge' %}
{{ applied('pod-network', {'source': 'salt://kubernetes/files/bridge-access.yaml'}) }}
{%- elif kubernetes.pod_network == 'manifest' and not releases[node.release].pod_network_manifest %}
  {%- if not kubernetes.pod_network_manifest %}
    {{- raise('the pillar releases:' ~ node.release ~ ':pod_network_manifest is missing, and the cluster is at that release') }}
  {%- endif %}
{{ applied('pod-network', kubernetes.pod_network_manifest) }}
{%- endif %}
{%- endif %}

# Calls off an upgrade that has not finished, so that the other states put back the programs of the node's own release.
# kubernetes/map.jinja refuses such a node, and is not used here.
{%- from 'kubernetes/settings.jinja' import releases with context %}
{%- set version = releases[grains.release | string].kubernetes %}

{%- if 'master' in grains.roles and not salt['file.search']('/etc/kubernetes/manifests/kube-apiserver.yaml', 'image: .*:v' ~ version ~ '$') %}
  {{- raise('its API server is no longer at ' ~ version ~ ', and there is no downgrade; finish the update') }}
{%- endif %}

include:
  - kubernetes.upgrade.undone

kubernetes-upgrade-called-off:
  file.absent:
    - names: [/etc/kubernetes/orch-upgrading, /etc/kubernetes/orch-addons-pending]

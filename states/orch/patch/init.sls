# Upgrades the packages of each node's system, with Kubernetes held, and reboots those that then need it. The release stays as it is.
{%- set turn = 'orch.patch.node' %}
{% include 'orch/roll/every-node.jinja' %}

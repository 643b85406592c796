# Reboots every node, with the care of an update. The release stays as it is.
{%- set turn = 'orch.reboot.node' %}
{% include 'orch/roll/every-node.jinja' %}

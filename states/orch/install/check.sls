# Checks the pillar of every node that the install plans would change, and changes nothing.
{%- from 'orch/install/settings.jinja' import control, compute with context %}

all-check: {salt.state: [tgt: '{{ control }} or {{ compute }}', sls: kubernetes.check, optional: true]}

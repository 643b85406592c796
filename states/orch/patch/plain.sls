# The turn of a node that is in no Kubernetes cluster. With nothing to install and no reboot due, it stays in service.
{%- from 'orch/roll/settings.jinja' import restart, reboot, health with context %}
{%- set if_pending = [] if due.needs_reboot or restart == 'system' else [{'onchanges': ['pending']}] %}

refresh: {salt.function: [name: pkg.refresh_db]}
pending: {salt.state: [sls: linux.patch, test: true]}
packages: {salt.state: [sls: linux.patch, onchanges: [pending]]}
{%- if restart != 'services' %}
reboot: {orch.reboot: {{ (reboot + if_pending) | json }}}
{%- endif %}
health: {orch.gate: {{ health | json }}}
soak: {orch.soak: {{ health | json }}}

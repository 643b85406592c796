# A dedicated etcd host's turn. With nothing to install and no reboot due, it stays in service.
{%- from 'orch/roll/settings.jinja' import restart, ready, reboot, health with context %}
{%- set if_pending = [] if due.needs_reboot or restart == 'system' else [{'onchanges': ['pending']}] %}

refresh: {salt.function: [name: pkg.refresh_db]}
pending: {salt.state: [sls: linux.patch, test: true]}
etcd-before: {etcd.healthy: {{ ready | json }}}
packages: {salt.state: [sls: linux.patch, onchanges: [pending]]}
{%- if restart != 'services' %}
reboot: {orch.reboot: {{ (reboot + if_pending) | json }}}
{%- endif %}
etcd-after: {etcd.healthy: {{ ready | json }}}
health: {orch.gate: {{ health | json }}}

# A worker's turn. With nothing to install and no reboot due, it stays in service.
{%- from 'orch/roll/settings.jinja' import restart, drain, ready, reboot, health with context %}
{%- set if_pending = [] if due.needs_reboot or restart == 'system' else [{'onchanges': ['pending']}] %}

refresh: {salt.function: [name: pkg.refresh_db]}
pending: {salt.state: [sls: linux.patch, test: true]}
drain: {kube.drain: {{ (drain + if_pending) | json }}}
packages: {salt.state: [sls: linux.patch, onchanges: [pending]]}
{%- if restart != 'services' %}
reboot: {orch.reboot: {{ (reboot + if_pending) | json }}}
{%- endif %}
ready: {kube.wait: {{ ready | json }}}
probe: {kube.probe: {{ (ready + [{'if_cordoned': true}]) | json }}}
health: {orch.gate: {{ health | json }}}
uncordon: kube.uncordon
soak: {orch.soak: {{ health | json }}}

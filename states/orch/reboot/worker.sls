# A worker's turn.
{%- from 'orch/roll/settings.jinja' import update, drain, ready, health with context %}

drain: {kube.drain: {{ drain | json }}}
reboot: {orch.reboot: [when: always, timeout: {{ update.get('reboot_timeout') | json }}]}
ready: {kube.wait: {{ ready | json }}}
probe: {kube.probe: {{ ready | json }}}
health: {orch.gate: {{ health | json }}}
uncordon: kube.uncordon
soak: {orch.soak: {{ health | json }}}

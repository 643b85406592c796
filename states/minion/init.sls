# The minion's own settings and version, from the pillar minion.
{%- from 'minion/map.jinja' import minion, settings with context %}

{#- A minion that reaches no master could only be fixed by hand. #}
{%- set refusals = [] %}
{%- for master in settings.get('master', []) %}
  {%- set host, port = master.rsplit(':', 1) if ':' in master else (master, 4505) %}
  {%- set tried = salt['network.connect'](host.strip('[]'), port) if refusals | length == loop.index0 else {'result': true} %}
  {%- do refusals.append(tried.comment) if not tried.result %}
  {%- if refusals | length == loop.length %}
    {{- raise('this node reaches no master of the pillar minion:settings:master, so list the present one too: ' ~ refusals | join('; ')) }}
  {%- endif %}
{%- endfor %}

{%- if settings %}
minion-settings:
  file.serialize:
    - name: /etc/orch/minion.yaml
    - dataset: {{ settings | json }}
    - merge_if_exists: true
    - mode: 0600
    - makedirs: true
    # The file may hold a join token.
    - show_changes: false

# It happens once this job's result is safe.
minion-restart:
  module.run:
    - service.restart:
      - name: orch-minion
    - onlyif: systemctl is-active orch-minion
    - onchanges:
      - file: minion-settings
{%- endif %}

{%- if minion and minion.version %}
# Last, because the package asks the minion to stop, and from then on the job has only stop-timeout.
minion-package:
  pkg.installed:
    - name: orch-minion
    - version: {{ minion.version | json }}
    - order: last
{%- endif %}

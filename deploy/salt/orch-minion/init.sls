{#- For Salt to apply. It installs orch's minion beside Salt's, under the same ID, and has it ask orch's master to be let in.
    The node only claims its roles; the operator grants them with `orchctl keys accept`. See docs/tasks/moving-from-salt.md. #}
{%- set settings = pillar.get('orch_minion', {}) %}
{%- for key in ['master', 'fingerprint', 'package'] if not settings.get(key) %}
{{ raise('the pillar orch_minion:' ~ key ~ ' is not set') }}
{%- endfor %}

{%- set static_file = salt['file.dirname'](opts['conf_file']) ~ '/grains' %}
{%- set carried = {} %}
{%- if salt['file.file_exists'](static_file) %}
{%-   do carried.update(salt['file.read'](static_file) | load_yaml or {}) %}
{%- endif %}
{%- for name in ['roles'] + settings.get('grains', []) if name in grains %}
{%-   do carried.update({name: grains[name]}) %}
{%- endfor %}
{%- if 'roles' in settings %}
{%-   do carried.update({'roles': settings['roles']}) %}
{%- endif %}

orch-minion-package:
  pkg.installed:
    - sources:
      - orch-minion: {{ settings['package'] | json }}

orch-minion-grains:
  file.serialize:
    - name: /etc/orch/grains
    - dataset: {{ carried | json }}
    - serializer: yaml
    - merge_if_exists: true
    - makedirs: true
    - mode: '0600'
    - dir_mode: '0755'

orch-minion-joined:
  cmd.run:
    - name: orch-minion join --master "$MASTER" --master-fingerprint "$FINGERPRINT" --id "$NODE"
    - env:
        MASTER: {{ settings['master'] | json }}
        FINGERPRINT: {{ settings['fingerprint'] | json }}
        NODE: {{ opts['id'] | string | json }}
    - unless:
      - grep -qF -e "\"$MASTER\"" /etc/orch/minion.yaml
      - systemctl show --value --property StatusText orch-minion | grep -q -e '^connected to ' -e ' is waiting; '
    - require:
      - pkg: orch-minion-package
      - file: orch-minion-grains

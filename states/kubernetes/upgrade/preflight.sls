# Has the new kubeadm and kubelet judge this node, before any node is drained. They are fetched for that, and not installed.
{%- from 'kubernetes/map.jinja' import kubernetes, node, releases, upgrade_marker with context %}
{%- from 'kubernetes/daemons.jinja' import kubelet_settings with context %}
{%- set origin = releases.get(salt['pillar.get']('update:from') | string, {}).get('kubernetes') %}
{%- if node and node.joined and origin and origin != node.version %}
{%- set folder = '/var/lib/kubernetes-preflight' %}
{%- set files, repository = kubernetes.files.get(node.version), kubernetes.repository %}

{%- if not files and grains.os_family != 'Debian' %}

kubernetes-preflight:
  test.show_notification:
    - text: The new programs come as RPMs, so they judge this node only in its turn.
{%- else %}

include:
  - kubernetes.daemons

{%- for program in ['kubeadm', 'kubelet'] if files %}

kubernetes-preflight-{{ program }}:
  file.managed:
    - name: {{ folder }}/{{ program }}
    - source: {{ files[program].source | json }}
    - source_hash: sha256={{ files[program].sha256 }}
    - keep_source: false
    - show_changes: false
    - makedirs: true
    - mode: '0755'
    - require_in:
      - cmd: kubernetes-preflight
{%- endfor %}

{%- set source = '' %}
{%- if not files %}
  {%- set trust = 'signed-by=' ~ folder ~ '/key.asc' if repository.signed else 'trusted=yes' %}
  {%- set source = 'deb [' ~ trust ~ '] ' ~ repository.url | replace('{minor}', node.minor) | replace('{version}', node.version) ~ ' /' %}
{%- endif %}
{%- if source and repository.signed %}

kubernetes-preflight-key:
  file.managed:
    - name: {{ folder }}/key.asc
    - source: {{ repository.key | replace('{minor}', node.minor) | json }}
    - skip_verify: true
    - makedirs: true
    - mode: '0644'
    - require_in:
      - cmd: kubernetes-preflight
{%- endif %}

{%- set flags = [] %}
{%- for key, program in {'apiServer': 'kube-apiserver', 'controllerManager': 'kube-controller-manager', 'scheduler': 'kube-scheduler'}.items() %}
  {%- for flag in kubernetes.kubeadm.get(key, {}).get('extraArgs', []) if node.role == 'master' %}
    {%- do flags.append(program ~ ' --' ~ flag.name ~ '=' ~ flag.value) %}
  {%- endfor %}
{%- endfor %}
{%- set untouched = node.behind and not salt['file.file_exists'](upgrade_marker) %}

kubernetes-preflight:
  cmd.script:
    - source: salt://kubernetes/upgrade/preflight.sh
    - args: {{ [folder, node.version, node.role if untouched else 'none'] | json }}
    - env:
        APT_SOURCE: {{ source | json }}
        KUBELET_SETTINGS: {{ kubelet_settings | json | json }}
        FLAGS: {{ flags | join('\n') | json }}
        WAIVED: {{ kubernetes.ignore_preflight_errors | join(',') | json }}
    - require:
      - file: kubernetes-daemon-script
{%- endif %}
{%- endif %}

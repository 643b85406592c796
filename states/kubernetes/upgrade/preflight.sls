# Has the new kubeadm and kubelet judge this node, before any node is drained. They are fetched for that, and not installed.
{%- from 'kubernetes/map.jinja' import kubernetes, node, releases, upgrade_marker with context %}
{%- from 'kubernetes/daemons.jinja' import daemon, kubelet_settings with context %}
{%- set origin = releases.get(salt['pillar.get']('update:from') | string, {}).get('kubernetes') %}
{%- if node and node.joined and origin and origin != node.version %}
{%- set files, repository = kubernetes.files.get(node.version), kubernetes.repository %}
{%- set script = 'salt://kubernetes/upgrade/preflight.sh' %}
{%- set args = [node.version, node.role if node.behind and not salt['file.file_exists'](upgrade_marker) else 'none'] %}
{%- set env = {
      'KEY': '', 'FLAGS': '', 'DRY_RUN': '', 'DAEMON': daemon, 'FAMILY': grains.os_family,
      'REPOSITORY': '' if files else repository.url | replace('{minor}', node.minor) | replace('{version}', node.version),
      'KUBELET_SETTINGS': kubelet_settings | json, 'WAIVED': kubernetes.ignore_preflight_errors | join(','),
    } %}

{#- By the variable that names each. #}
{%- set downloads = {} %}
{%- for program in ['kubeadm', 'kubelet'] if files %}
  {%- do downloads.update({program | upper: {'source': files[program].source, 'hash': 'sha256=' ~ files[program].sha256}}) %}
{%- endfor %}
{%- do downloads.update(KEY={'source': repository.key | replace('{minor}', node.minor), 'hash': ''}) if not files and repository.signed %}

{%- macro remark(id, text) %}
{{ id }}: {test.configurable_test_state: [changes: false, warnings: {{ [text] | json }}]}
{%- endmacro %}

{%- if 'download' in kubernetes.ignore_preflight_errors | map('lower') | list %}
{{ remark('kubernetes-preflight', 'not checked, since the pillar kubernetes:ignore_preflight_errors has Download') }}
{%- elif opts.test and 'kubelet.node' not in salt %}
{{ remark('kubernetes-preflight', 'not checked: this minion is too old to do that under a test') }}
{%- elif opts.test and not files and grains.os_family != 'Debian' and not salt['cmd.which']('cpio') %}
{{ remark('kubernetes-preflight', 'not checked, as a test does not install cpio') }}
{%- elif opts.test %}
  {#- A test runs no state, but a template may fill the cache and run a command that changes nothing. #}
  {%- do env.update(DRY_RUN='yes', DAEMON=salt['cp.cache_file']('salt://kubernetes/files/daemon.sh')) %}
  {%- for name, download in downloads.items() %}
    {%- do env.update({name: salt['cp.cache_file'](download.source, source_hash=download.hash)}) %}
  {%- endfor %}
  {%- set result = salt['cmd.script'](script, args=args, env=env, ignore_retcode=true) %}
  {%- if result.retcode %}
kubernetes-preflight: {test.fail_without_changes: [comment: {{ result.stderr | json }}]}
  {%- elif node.role == 'master' %}
{{ remark('kubernetes-preflight', 'not checked, as a test pulls and runs no image: ImagePull and ControlPlaneFlags') }}
  {%- else %}
kubernetes-preflight: test.nop
  {%- endif %}
  {%- for line in result.stdout.splitlines() %}
{{ remark('kubernetes-preflight-' ~ loop.index, line) }}
  {%- endfor %}
{%- else %}
{%- from 'kubernetes/upgrade/flags.jinja' import flags with context %}
{%- do env.update(FLAGS=flags | join('\n')) %}

include:
  - kubernetes.daemons

{%- if not files and grains.os_family != 'Debian' %}

kubernetes-preflight-tools:
  pkg.installed:
    - name: cpio
    - require_in:
      - cmd: kubernetes-preflight
{%- endif %}

{%- for name, download in downloads.items() %}
{%- do env.update({name: '/var/lib/kubernetes-preflight/' ~ name | lower}) %}

kubernetes-preflight-{{ name | lower }}:
  file.managed:
    - name: {{ env[name] }}
    - source: {{ download.source | json }}
    - {{ 'source_hash: ' ~ download.hash if download.hash else 'skip_verify: true' }}
    - keep_source: false
    - show_changes: false
    - makedirs: true
    - require_in:
      - cmd: kubernetes-preflight

{%- set cached = 'kubelet.node' in salt and download.source.startswith(('salt:', 'http')) and salt['cp.is_cached'](download.source) %}
{%- if cached %}

# A test has left it.
kubernetes-preflight-cached-{{ name | lower }}:
  file.absent:
    - name: {{ cached | json }}
{%- endif %}
{%- endfor %}

kubernetes-preflight:
  cmd.script:
    - source: {{ script }}
    - args: {{ args | json }}
    - env: {{ env | json }}
    - require:
      - file: kubernetes-daemon-script
{%- endif %}
{%- endif %}

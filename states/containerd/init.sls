# The container runtime of Docker hosts and Kubernetes nodes. Restarting it leaves containers running.
{%- from 'kubernetes/map.jinja' import kubernetes, node with context %}
{%- from 'docker/map.jinja' import docker with context %}
{%- if node or docker %}
{%- from 'containerd/map.jinja' import containerd, configures, version, installed, at_version, proxy, proxy_drop_in with context %}
{%- from 'kubernetes/daemons.jinja' import daemon, in_turn, drained, restart_containerd, checked with context %}
{#- An adopted node keeps its runtime, whichever that is, but for the parts that the pillar names. #}
{%- set adopted = node and node.adopted %}
{%- set installs = not adopted or docker or version or salt['pillar.get']('containerd:package') %}
{%- set hosts = containerd.cri.get('registry', {}).get('config_path', '/etc/containerd/certs.d').split(':')[0] %}
{%- if containerd.mirrors and node and not configures %}
  {{- raise("an adopted node keeps its own config.toml, which may not read the pillar containerd:mirrors; give containerd:cri too, and orch writes that file") }}
{%- endif %}
{%- set joined = node and node.joined %}
{%- set on_rpm = installs and grains.os_family in ['RedHat', 'Suse'] %}

{%- if node or on_rpm %}

include: {{ ((['kubernetes.daemons'] if node else []) + (['containerd.rpm'] if on_rpm else [])) | json }}
{%- endif %}

{%- if version and joined and not at_version and not drained %}
  {{- raise('this node has containerd ' ~ (installed or 'from no package') ~ ', but the pillar releases:' ~ node.release ~ ':containerd says ' ~ version ~
            '; a new version needs a new release, and a run of update that finishes') }}
{%- endif %}

{%- if installs %}

containerd-package:
  pkg.installed:
    - name: {{ containerd.package | json }}
{%- if version %}
    - version: '{{ version }}[-+~]*'
    - hold: true
    - update_holds: true
    - require:
      - sls: kubernetes.daemons
{%- endif %}
    - require_in:
      - service: containerd
{%- endif %}

{%- if configures %}
{%- set cri = {
      'cni': {'bin_dir': node.cni_dir if kubernetes.pod_network == 'bridge' else '/opt/cni/bin'},
      'containerd': {'runtimes': {'runc': {'runtime_type': 'io.containerd.runc.v2', 'options': {'SystemdCgroup': true}}}},
    } %}
{%- do cri.update(registry={'config_path': hosts}) if containerd.mirrors %}

{#- containerd reads these at each pull. #}
{%- for registry, mirrors in containerd.mirrors.items() %}

containerd-mirrors-{{ registry }}:
  file.managed:
    - name: {{ (hosts ~ '/' ~ registry ~ '/hosts.toml') | json }}
    - makedirs: true
    - contents:
      - '# Managed by orch.'
  {%- for mirror in mirrors %}
      - {{ ('[host.' ~ mirror | json ~ ']') | json }}
      - capabilities = ["pull", "resolve"]
    {%- if '/v2/' in mirror.rstrip('/') %}
      - override_path = true
    {%- endif %}
  {%- endfor %}
{%- endfor %}

containerd-configuration:
  file.managed:
    - name: /etc/containerd/config.toml
    - source: salt://containerd/config.toml
    - template: jinja
    - context:
        cri: {{ salt['slsutil.merge'](cri, containerd.cri, strategy='recurse') | json }}
        package: {{ containerd.package | json }}
        kubeadm: {{ (node.bin ~ '/kubeadm') | json }}
        image_repository: {{ kubernetes.image_repository | json }}
        may_restart: {{ (true if in_turn or not joined else false) | json }}
    - mode: '0600'
    - makedirs: true
    - check_cmd: {{ checked('containerd', daemon ~ ' check-containerd') }}
    - require: {{ ([{'sls': 'kubernetes.daemons'}] + ([{'pkg': 'containerd-package'}] if installs else [])) | json }}
    - {{ 'require_in: [cmd: containerd-restart]' if joined else 'watch_in: [service: containerd]' }}
{%- endif %}

{%- if installs or configures or proxy %}
{{ proxy_drop_in('containerd') }}

{%- if joined %}
{{ restart_containerd(configures) }}
      - cmd: containerd-proxy
{%- endif %}

containerd:
  service.running:
    - enable: true
    - {{ 'require: [cmd: containerd-restart]' if joined else 'watch: [cmd: containerd-proxy]' }}
{%- else %}

containerd:
  test.nop
{%- endif %}
{%- endif %}

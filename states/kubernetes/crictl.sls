# crictl, from the pillar's files or else from Kubernetes's repository, and where it finds containerd.
{%- from 'kubernetes/map.jinja' import kubernetes, node with context %}
{%- from 'kubernetes/daemons.jinja' import in_turn with context %}
{%- if node %}
{%- set files = kubernetes.files.get(node.version) %}

include:
  - kubernetes.programs

{%- if files and files.crictl %}
{%- set home = '/usr/local/lib/crictl/' ~ files.crictl.sha256[:12] %}

crictl-download:
{%- if files.crictl.source.endswith(('.tar.gz', '.tgz')) %}
  archive.extracted:
    - name: {{ home }}
    - enforce_toplevel: false
    - user: root
    - group: root
{%- else %}
  file.managed:
    - name: {{ home }}/crictl
    - mode: '0755'
    - makedirs: true
    - show_changes: false
{%- endif %}
    - source: {{ files.crictl.source | json }}
    - source_hash: sha256={{ files.crictl.sha256 }}
    - keep_source: false
    - creates: {{ home }}/crictl

crictl:
  file.symlink:
    - name: /usr/local/bin/crictl
    - target: {{ home }}/crictl
    - force: true
    - require:
      - crictl-download
{%- elif not files and not node.adopted and (in_turn or not node.joined) %}

# Each minor version has a repository of its own. A copy of one may lack this package.
crictl:
  pkg.latest:
    - name: cri-tools
    - refresh: false
    - onlyif: [{fun: pkg.latest_version, args: [cri-tools], refresh: false}]
    - require:
      - sls: kubernetes.programs
{%- endif %}

{%- if not node.adopted %}

crictl-settings:
  file.managed:
    - name: /etc/crictl.yaml
    - contents: 'runtime-endpoint: unix:///run/containerd/containerd.sock'
    - replace: false
{%- endif %}
{%- endif %}

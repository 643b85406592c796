# Fails, before any node is drained, where no repository has the containerd of the node's next release.
{%- from 'containerd/map.jinja' import containerd, version, at_version with context %}
{%- if version and not at_version %}
{%- set offers = salt['grains.filter_by']({
      'Debian': 'apt-cache madison',
      'RedHat': 'dnf --quiet repoquery',
      'Suse': 'zypper --non-interactive search --details --match-exact',
    }) %}

containerd-offered:
  module.run:
    - pkg.refresh_db: []
  cmd.run:
    - name: >-
        {{ offers }} "$PACKAGE" | grep -E '[ :]{{ version | replace('.', '[.]') }}[-+~]' ||
        { echo no repository has "$PACKAGE" {{ version }} >&2; exit 1; }
    - env: {PACKAGE: {{ containerd.package | json }}}
    - require:
      - module: containerd-offered
{%- endif %}

# What containerd's and Docker's packages need on the Red Hat and SUSE families.
{%- from 'containerd/map.jinja' import containerd, version with context %}
{%- from 'docker/map.jinja' import docker with context %}
{%- from 'kubernetes/versionlock.jinja' import versionlock with context %}
{%- set from_docker = [docker.package if docker else none, containerd.package] | select('in', ['docker-ce', 'containerd.io']) | list %}

{%- if grains.os_family == 'RedHat' and from_docker and grains.get('os') != 'Amazon' %}
{%- set url = 'https://download.docker.com/linux/' ~ {'Fedora': 'fedora', 'RedHat': 'rhel'}.get(grains.get('os'), 'centos') %}

# A node that has the package, or a mirror with it, is left alone. So is one whose mirror does not answer.
containerd-repository:
  pkgrepo.managed:
    - name: docker-ce-stable
    - file: /etc/yum.repos.d/docker-ce.repo
    - baseurl: {{ url }}/$releasever/$basearch/stable
    - gpgcheck: 1
    - gpgkey: {{ url }}/gpg
    - unless: rpm --quiet --query {{ from_docker[0] }} || ! found=$(dnf -q -y repoquery {{ from_docker[0] }}) || [ -n "$found" ]
    - require_in:
      - pkg: containerd-package
{%- endif %}

{%- if version %}
{{ versionlock('containerd-package') }}
{%- endif %}

{%- if grains.os_family == 'Suse' and containerd.package == 'containerd' %}

containerd-ctr:
  pkg.installed:
    - require:
      - pkg: containerd-package
    - require_in:
      - service: containerd
{%- endif %}

# The SSH server, on the nodes whose pillar has openssh.
{%- from 'openssh/map.jinja' import openssh, configuration, service, other_ports with context %}
{%- if openssh %}
{%- import_text 'openssh/check.sh' as check %}

{%- if other_ports and grains.get('selinux', {}).get('enabled') %}

# sshd ends at a reload if it can bind none of its ports, and `sshd -t` does not try them.
openssh-selinux:
  pkg.installed:
    - name: policycoreutils-python-utils
  {%- for port in other_ports %}

openssh-selinux-{{ port }}:
  selinux.port_policy_present:
    - name: {{ port }}
    - sel_type: ssh_port_t
    - require:
      - pkg: openssh-selinux
    - require_in:
      - file: openssh-server
  {%- endfor %}
{%- endif %}

openssh-server:
  pkg.installed: []
  # sshd takes the first value that it reads, so this file sorts first.
  file.managed:
    - name: /etc/ssh/sshd_config.d/00-orch.conf
    - contents: {{ configuration | json }}
    - mode: 0600
    - makedirs: true
    - check_cmd: {{ ('sh -c ' ~ check | quote ~ ' check.sh') | json }}
    - require:
      - pkg: openssh-server
  service.running:
    - name: {{ service }}
    - enable: true
    - reload: true
    - watch:
      - file: openssh-server

# Where systemd holds the port, as on Ubuntu 24.04, a generator makes the socket's addresses from sshd's settings.
openssh-socket:
  cmd.run:
    - name: systemctl daemon-reload && systemctl restart ssh.socket
    - onlyif: test -x /usr/lib/systemd/system-generators/sshd-socket-generator && systemctl is-active --quiet ssh.socket
    - onchanges:
      - file: openssh-server
{%- endif %}

# Each Kubernetes node reaches the API servers through a haproxy of its own. It has its own unit and
# configuration, so any other use of haproxy on the node is left alone. An adopted node keeps its own way there.
{%- from 'kubernetes/map.jinja' import kubernetes, node, find with context %}
{%- if node and node.role != 'etcd' and not node.adopted %}
{%- set servers = {} %}
{%- do find(servers, 'master') %}
{%- for id in pillar.get('kubernetes_leaving', []) %}
  {%- do servers.pop(id, none) %}
{%- endfor %}
{#- The rest of what they publish is unchecked, and stays out of the template. #}
{%- set addresses = {} %}
{%- for id, facts in servers.items() %}
  {%- do addresses.update({id: facts.address}) %}
{%- endfor %}
{%- if not servers and not opts.test %}
  {{- raise('no control-plane node of this cluster has published its address; start with: orchctl run install.control') }}
{%- endif %}

kubernetes-haproxy-package:
  pkg.installed:
    - name: haproxy

kubernetes-haproxy-configuration:
  file.managed:
    - name: /etc/haproxy/kubernetes.cfg
    - source: salt://haproxy/kubernetes.cfg
    - template: jinja
    - context: {port: {{ kubernetes.api_port }}, servers: {{ addresses | json }}}
    - check_cmd: /usr/sbin/haproxy -c -f
{%- if grains.os_family == 'Suse' %}
    # AppArmor lets haproxy read its own folder, and not /tmp.
    - tmp_dir: /etc/haproxy
{%- endif %}
    - require:
      - pkg: kubernetes-haproxy-package

{%- if grains.os_family != 'Debian' and grains.get('selinux', {}).get('enabled') %}

# The policy keeps haproxy to the web's ports, and has given 6444 to another service.
kubernetes-haproxy-selinux:
  pkg.installed:
    - name: policycoreutils-python-utils
  selinux.boolean:
    - name: haproxy_connect_any
    - value: true
    - persist: true
    - require:
      - pkg: kubernetes-haproxy-selinux
    - require_in:
      - service: kubernetes-haproxy
{%- endif %}

kubernetes-haproxy:
  file.managed:
    - name: /etc/systemd/system/kubernetes-haproxy.service
    - source: salt://haproxy/kubernetes-haproxy.service
  service.running:
    - enable: true
    - reload: true
    - watch:
      - file: kubernetes-haproxy
      - file: kubernetes-haproxy-configuration
{%- endif %}

# Lets the cluster's traffic through firewalld, whichever zones the node has. The firewall of one that has joined is the operator's.
{%- from 'kubernetes/map.jinja' import kubernetes, node with context %}
{%- if node and not node.joined and salt['file.file_exists']('/usr/bin/firewall-cmd') %}
{%- set ports = {'master': ['2379-2380', '6443', '10250', '10256'], 'pool': ['10250', '10256'], 'etcd': ['2379-2380']}[node.role] %}

kubernetes-firewalld-node:
  file.managed:
    - name: /etc/firewalld/policies/kubernetes-node.xml
    - makedirs: true
    - contents: |
        <policy target="CONTINUE">
          <ingress-zone name="ANY"/>
          <egress-zone name="HOST"/>
{%- for port in ports %}
          <rule family="ipv4"><destination address="{{ node.address }}"/><port port="{{ port }}" protocol="tcp"/><accept/></rule>
{%- endfor %}
{%- if node.role != 'etcd' %}
          <rule family="ipv4"><source address="{{ kubernetes.pod_subnet }}"/><accept/></rule>
{%- endif %}
        </policy>

{%- if node.role != 'etcd' %}

kubernetes-firewalld-pods:
  file.managed:
    - name: /etc/firewalld/policies/kubernetes-pods.xml
    - makedirs: true
    - contents: |
        <policy target="CONTINUE">
          <ingress-zone name="ANY"/>
          <egress-zone name="ANY"/>
          <rule family="ipv4"><source address="{{ kubernetes.pod_subnet }}"/><accept/></rule>
          <rule family="ipv4"><destination address="{{ kubernetes.pod_subnet }}"/><accept/></rule>
        </policy>
{%- endif %}

kubernetes-firewalld:
  cmd.run:
    - name: firewall-cmd --reload
    - onlyif: systemctl is-active --quiet firewalld
    - onchanges:
      - file: kubernetes-firewalld-*
{%- endif %}

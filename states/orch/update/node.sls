# One node's turn. A node that is only owed migration hooks gets those alone.
{%- from 'orch/roll/steps.jinja' import update, restart with context %}
{%- import 'orch/roll/node.jinja' as turn with context %}
{%- set converge = due.behind or due.needs_reboot %}
{%- set disrupt = converge or due.disruptive %}

{%- if disrupt %}
{{ turn.take_out() }}
{%- endif %}

pre-reboot:
  orch.migrations: []

{%- if due.behind and turn.is_node %}

kubeadm:
  salt.state:
    - sls: kubernetes.upgrade
{%- endif %}

{%- if due.behind and turn.role %}

configure:
  salt.state:
    - sls: etcd.server,kubernetes.master,kubernetes.pool
{%- endif %}

{%- if due.behind and update.get('hook') %}

hook:
  salt.state:
    - sls: {{ update.hook | json }}
{%- endif %}

{%- if disrupt and restart != 'services' %}
{{ turn.reboot('always' if restart == 'system' else 'required') }}
{%- endif %}

post-reboot:
  orch.migrations: []

init:
  orch.migrations: []

{%- if converge and turn.role %}

kubelet:
  salt.state:
    - sls: kubernetes.restart
{%- endif %}

{%- if due.behind and turn.role == 'etcd' %}

etcd-member:
  salt.state:
    - sls: etcd.server.upgrade
{%- endif %}

{%- if converge and turn.role == 'master' %}
{#- Its highstate talks to its API server. #}
{{ turn.wait('api') }}
{%- endif %}

{%- if converge %}

highstate:
  salt.state:
    - highstate: true
{%- endif %}

{%- if due.behind and restart == 'auto' %}

# The highstate may have brought a new kernel.
reboot-if-now-required:
  orch.reboot:
    - when: required
    - once: true
    - timeout: {{ update.get('reboot_timeout') | json }}
{%- endif %}

{%- set services = update.get('services') or [] %}
{%- for service in ([services] if services is string else services) if disrupt %}

{{ ('restart ' ~ service) | json }}:
  salt.function:
    - name: service.restart
    - arg: [{{ service | json }}]
{%- endfor %}

post-start-services:
  orch.migrations: []

{%- if disrupt %}
{{ turn.bring_back(pillar.releases[pillar.release].kubernetes if due.behind and turn.is_node else none) }}
{%- endif %}

{%- if due.behind %}

release:
  orch.release: []
{%- endif %}

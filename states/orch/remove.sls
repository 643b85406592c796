# Takes nodes out of the cluster and the fleet for good, whether they are alive or dead.
{%- set remove = salt['pillar.read']('remove', {'keys': {
      'nodes': {'type': 'any', 'required': true},
      'drain_timeout': {'type': 'any'},
      'force_drain': {'type': 'bool', 'default': false},
      'allow_attached_volumes': {'type': 'bool', 'default': false},
    }}) or raise('name the nodes with --pillar remove:nodes=ID[,ID]...') %}

{%- set runner, here = salt['saltutil.runner'], 'G@cluster:' ~ run.cluster %}
{%- set alive, dead = runner('manage.up', tgt=here), runner('manage.down', tgt=here) %}
{%- set with_role = {} %}
{%- for role in ['master', 'pool', 'etcd'] %}
  {%- do with_role.update({role: runner('manage.up', tgt=role ~ ' and ' ~ here) + runner('manage.down', tgt=role ~ ' and ' ~ here)}) %}
{%- endfor %}
{%- set masters, pool, etcd = with_role.master, with_role.pool, with_role.etcd %}

{%- set named = (remove.nodes | join(',') if remove.nodes | is_list else remove.nodes | string).split(',') | map('trim') | list %}
{%- for id in named if id not in alive + dead %}
  {{- raise('the pillar remove:nodes takes only IDs, never a role or a pattern, and the cluster ' ~ run.cluster ~ ' has no node ' ~ id | json ~ '; `orchctl nodes` lists them') }}
{%- endfor %}
{#- The dead go first, which only makes etcd's quorum safer. #}
{%- set leaving = (dead + alive) | select('in', named) | list %}

{%- set cluster = pillar.get('kubernetes') or runner('manage.up', tgt='G@kubernetes_node:* and ' ~ here) %}
{%- set leaving_masters = leaving | select('in', masters) | list if cluster else [] %}
{%- if leaving_masters and not masters | reject('in', leaving) | select('in', alive) | list %}
  {{- raise('no connected control-plane node would be left without ' ~ leaving_masters | join(', ') ~ '; add another first, with: orchctl run install') }}
{%- endif %}

{%- if cluster %}

check: {kube.check: [leaving: true, if_draining: true, force: {{ remove.force_drain | json }}]}
quorum: {etcd.quorum: [without: {{ leaving | json }}]}

{%- for id in leaving if id in masters + pool + etcd %}
{%- set own = ('L@' ~ id) | json %}
{%- if id in masters + pool %}
{{ ('drain ' ~ id) | json }}:
  kube.drain:
    - tgt: {{ own }}
    - limit: false
    - optional: true
    - timeout: {{ remove.drain_timeout | json }}
    - force: {{ remove.force_drain | json }}
    - allow_attached_volumes: {{ remove.allow_attached_volumes | json }}
{%- endif %}
{%- if id in masters and id in alive %}
# An API server that has lost its etcd would leave its clients hanging.
{{ ('stop-api ' ~ id) | json }}: {salt.function: [tgt: {{ own }}, limit: false, name: etcd.stop, kwarg: {spare_member: true}]}
{%- endif %}
{%- if id in masters or id not in pool %}
{{ ('member ' ~ id) | json }}: {etcd.remove_member: [tgt: {{ own }}, limit: false]}
{%- endif %}
{%- if id in alive %}
{{ ('stop ' ~ id) | json }}: {salt.state: [tgt: {{ own }}, limit: false, sls: kubernetes.leave, pillar: {kubernetes_leaving: {{ leaving | json }}}]}
{%- endif %}
{%- if id in masters + pool %}
{{ ('node ' ~ id) | json }}: {kube.delete_node: [tgt: {{ own }}, limit: false]}
{%- endif %}
{%- endfor %}
{%- endif %}

{%- if leaving_masters %}

# A silent node loses the backend with its next highstate, and until then haproxy sees that it is down.
haproxy:
  salt.state:
    - tgt: {{ ('(master or pool) and G@kubernetes_joined:true and not L@' ~ leaving | join(',')) | json }}
    - sls: haproxy
    - pillar: {kubernetes_leaving: {{ leaving | json }}}
    - limit: false
    - expect_minions: false
{%- endif %}

# Last, so that a run that failed can be started again.
keys: {orch.delete_key: [tgt: {{ ('L@' ~ leaving | join(',')) | json }}, limit: false]}

# Takes etcd back to a snapshot. The member that has the snapshot starts alone, and the others join it.
{%- set restore = salt['pillar.read']('restore', {'keys': {
      'node': {'type': 'text', 'required': true},
      'snapshot': {'pattern': '/.+', 'like': '/var/backups/orch-etcd/NAME.db', 'required': true},
      'etcdutl': {'pattern': '/.+', 'like': '/usr/local/bin/etcdutl'},
    }}) or raise("name the snapshot with --pillar restore:node=ID --pillar restore:snapshot=PATH; to list them: orchctl exec 'master or etcd' etcd.snapshots") %}

{%- set runner, here = salt['saltutil.runner'], ' and G@cluster:' ~ run.cluster %}
{%- set dedicated = 'etcd and not master' %}
{%- set members = dedicated if runner('manage.up', tgt=dedicated ~ here) or runner('manage.down', tgt=dedicated ~ here) else 'master' %}
{%- set connected = runner('manage.up', tgt=members ~ here) %}
{%- if restore.node not in connected %}
  {{- raise('the pillar restore:node must be a connected node that runs etcd, not ' ~ restore.node ~ '; copy the snapshot to one of: ' ~ connected | join(', ')) }}
{%- endif %}
{%- set own, others = 'L@' ~ restore.node, members ~ ' and not L@' ~ restore.node %}

# --limit narrows nothing: a member that went on with the old data would make a second cluster.
check: {salt.function: [tgt: master or etcd, name: etcd.local, limit: false, optional: true]}
prepare:
  salt.function:
    - tgt: {{ own | json }}
    - name: etcd.prepare_restore
    - kwarg: {{ {'snapshot': restore.snapshot, 'etcdutl': restore.etcdutl} | json }}
    - limit: false
    - optional: true
stop: {salt.function: [tgt: master or etcd, name: etcd.stop, limit: false, optional: true]}
restore: {etcd.restore: [tgt: {{ own | json }}, from: {{ restore.node | json }}, limit: false, optional: true]}
rejoin: {etcd.restore: [tgt: {{ others | json }}, from: {{ restore.node | json }}, limit: false, optional: true]}
healthy: etcd.healthy
start: {salt.function: [tgt: master, name: etcd.start, limit: false, optional: true]}
ready: {kube.wait: [tgt: master, limit: false, optional: true]}

# Saves a snapshot of etcd, as `update` does before it changes anything.

snapshot:
  etcd.snapshot:
    - keep: {{ salt['pillar.get']('update:snapshots', none) | json }}
    - copy_to: {{ salt['pillar.get']('update:snapshot_copies', none) | json }}

# Gives a node the containerd and the settings that it had. It stays out of service, like any whose turn has failed.
undo: orch.undo
restart: {salt.state: [sls: kubernetes.upgrade.undone-restart, pillar: {kubernetes_turn: true}]}

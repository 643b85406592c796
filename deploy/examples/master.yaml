# Settings of orch-master, with their defaults. Each key is the name of a flag; `orch-master --help` lists them all.
# After a change: systemctl restart orch-master. Runs carry on across a restart.

# Where minions and orchctl connect.
#listen: 0.0.0.0:4505

# The CA, the log of keys, jobs and runs, and admin.yaml, with which orchctl connects. Back it up.
# The unit lets the master write nowhere else, so another folder also needs ReadWritePaths= in a drop-in.
#data-dir: /var/lib/orch/master

# Your states, laid over the shipped ones, and your pillar. The user orch must be able to read them, outside /home and /root.
#states: [/srv/orch/states]
#pillar: [/srv/orch/pillar]

# Either may also hold git+URL#REF:FOLDER. How long a job waits for such a remote, and how often it is fetched between jobs.
#git-timeout: 15s
#git-interval: 1m

# The environments, which are branches or named folders, whose pillar may have secrets.
#secret-envs: [base]

# Roles that targets may name even while no node has them. master, pool and etcd always are.
#roles: []

# Groups for N@, such as {edge: 'web and G@os:Debian'}.
#node-groups: {}

# Which nodes may have which certificates.
#signing-policies: /etc/orch/signing-policies.yaml

# How long a node may take to answer before it is unreachable.
#reach-timeout: 1500ms

# The file that lists the receivers of notifications, and how long a node may be away before they are told.
#webhooks: ''
#lost-after: 2m

# The HTTP API, salt-api, metrics and the web page, such as 0.0.0.0:8000. They are off without it.
#http-listen: ''
# Their certificate and its key, which are read again when they change. Without them, the master signs one itself.
#http-cert: ''
#http-key: ''

# debug, info, warn or error; text or json.
#log-level: info
#log-format: text

# Takes the API servers' certificate for etcd from a dedicated host, which has renewed it, to the control-plane nodes.

read:
  salt.function:
    - name: cmd.run_stdout
    - arg: ['cd /etc/kubernetes/pki && if [ -e apiserver-etcd-client.key ]; then tar -cz apiserver-etcd-client.* | base64 -w0; fi']
    - kwarg: {python_shell: true}
    - secret_pillar: kubernetes_etcd_client

copy:
  salt.state:
    - tgt: master
    - sls: etcd.client
    - limit: false
    - optional: true
    - onchanges: [read]

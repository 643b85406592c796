# Takes the API servers' certificate for etcd from a dedicated host, which has renewed it, to the control-plane nodes.
# kubeadm cannot renew it there, since only the hosts have the CA's key.
# It is a plan of its own because a secret goes to every later step of its plan, and the workers come later.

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

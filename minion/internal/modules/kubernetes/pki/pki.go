// Package pki looks after the keys and certificates of a control-plane node.
package pki

import "orch/internal/salt/function"

// Functions returns the x509 functions that are about Kubernetes.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("x509.kubernetes_signers", "Say what this control-plane node has of the service accounts' key and the front proxy's CA, or fail if it lacks the cluster's CA or etcd's.", kubernetesSigners),
		function.Changes("x509.write_kubernetes_signer", "Make, renew or take over one of those two. The step kube.signers calls this.", writeKubernetesSigner),
		function.Reads("x509.kubernetes_certificates_due", "List the certificates of this control-plane node that are due for kubeadm certs renew, if their CA's key is here.", kubernetesCertificatesDue),
		function.Reads("x509.sign_kubernetes_admin", "On a control-plane node, return a certificate that makes a key the cluster's admin for an hour, and the cluster's CA.", signKubernetesAdmin),
	}
}

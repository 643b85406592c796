package rename

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"orch/master/internal/kubernetes/client"
)

// sign has the cluster sign the kubelet's request, as it does when a node joins.
func (m *move) sign(ctx context.Context, request string) (string, error) {
	// The signer checks the rest, but would let a node ask for another's name.
	block, _ := pem.Decode([]byte(request))
	if block == nil {
		return "", fmt.Errorf("%s returned no request for a certificate", m.env.Node)
	}
	if parsed, err := x509.ParseCertificateRequest(block.Bytes); err != nil || parsed.Subject.CommonName != "system:node:"+m.to {
		return "", fmt.Errorf("%s asked for a certificate that is not that of the Node %s", m.env.Node, m.to)
	}
	requests := client.Of(m.env).Typed.CertificatesV1().CertificateSigningRequests()
	csr, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "orch-rename-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: pem.EncodeToMemory(block), SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	name := csr.Name
	err = m.until(ctx, func(ctx context.Context) (_ string, err error) {
		if csr, err = requests.Get(ctx, name, metav1.GetOptions{}); err != nil || len(csr.Status.Certificate) > 0 {
			return "", err
		}
		for _, condition := range csr.Status.Conditions {
			if condition.Type != certificatesv1.CertificateApproved {
				return "", fmt.Errorf("the certificate signing request %s is %s: %s", name, condition.Type, condition.Message)
			}
		}
		if len(csr.Status.Conditions) == 0 {
			csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
				{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "OrchRename", Message: m.from + " becomes " + m.to},
			}
			_, err = requests.UpdateApproval(ctx, name, csr, metav1.UpdateOptions{})
		}
		return "the controller manager has not signed the request " + name, err
	})
	if err != nil {
		return "", err
	}
	return string(csr.Status.Certificate), nil
}

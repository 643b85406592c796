package drain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// staleEndpoint names a Service that still sends requests to a pod which has left the Node, or returns "".
func (d *drainer) staleEndpoint(ctx context.Context, node string, staying []corev1.Pod) (string, error) {
	list, err := d.api.Typed.DiscoveryV1().EndpointSlices("").List(ctx, metav1.ListOptions{
		LabelSelector: discoveryv1.LabelManagedBy + "=endpointslice-controller.k8s.io",
	})
	if err != nil {
		return "", err
	}
	holds := func(condition *bool) bool { return condition == nil || *condition }
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			pod := endpoint.TargetRef
			if pod != nil && endpoint.NodeName != nil && *endpoint.NodeName == node && holds(endpoint.Conditions.Ready) && holds(endpoint.Conditions.Serving) &&
				!slices.ContainsFunc(staying, func(other corev1.Pod) bool { return other.UID == pod.UID }) {
				return fmt.Sprintf("pod %s/%s is still an endpoint of the Service %s", pod.Namespace, pod.Name, slice.Labels[discoveryv1.LabelServiceName]), nil
			}
		}
	}
	return "", nil
}

// attachedVolumes returns a Node's, but for those of pods that stay, which never detach.
func (d *drainer) attachedVolumes(ctx context.Context, node *corev1.Node, staying []corev1.Pod) ([]string, error) {
	var attached []string
	for _, volume := range node.Status.VolumesAttached {
		attached = append(attached, string(volume.Name))
	}
	for _, pod := range staying {
		for _, volume := range pod.Spec.Volumes {
			if len(attached) == 0 {
				return nil, nil
			}
			kept, err := d.attachedName(ctx, &pod, volume)
			if err != nil && !apierrors.IsNotFound(err) {
				return nil, err
			}
			attached = slices.DeleteFunc(attached, func(name string) bool { return name == kept })
		}
	}
	return attached, nil
}

// attachedName returns what a Node's status calls a pod's volume, or "" if no CSI driver attaches it.
func (d *drainer) attachedName(ctx context.Context, pod *corev1.Pod, volume corev1.Volume) (string, error) {
	name := pod.Name + "-" + volume.Name
	if volume.PersistentVolumeClaim != nil {
		name = volume.PersistentVolumeClaim.ClaimName
	} else if volume.Ephemeral == nil {
		return "", nil
	}
	claim, err := d.api.Typed.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || claim.Spec.VolumeName == "" {
		return "", err
	}
	bound, err := d.api.Typed.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil || bound.Spec.CSI == nil {
		return "", err
	}
	return "kubernetes.io/csi/" + bound.Spec.CSI.Driver + "^" + bound.Spec.CSI.VolumeHandle, nil
}

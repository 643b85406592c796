package client

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// PodIsReady reports whether a pod passes its readiness checks.
func PodIsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// PodIsOver reports whether a pod has ended, or is stopping.
func PodIsOver(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

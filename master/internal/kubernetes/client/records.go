package client

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ReadRecords returns what [WriteRecord] has put in a ConfigMap of kube-system, by key.
func ReadRecords[R any](ctx context.Context, c *Client, configMap string) (map[string]R, error) {
	records := map[string]R{}
	found, err := c.Typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, configMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return records, nil
	} else if err != nil {
		return nil, err
	}
	for key, text := range found.Data {
		var record R
		if err := json.Unmarshal([]byte(text), &record); err != nil {
			return nil, fmt.Errorf("the key %s of the ConfigMap kube-system/%s is damaged, so fix or remove it: %w", key, configMap, err)
		}
		records[key] = record
	}
	return records, nil
}

// WriteRecord stores a record as JSON under one key of a ConfigMap of kube-system. A nil record removes the key.
func WriteRecord[R any](ctx context.Context, c *Client, configMap, key string, record *R) error {
	var text any
	if record != nil {
		encoded, err := json.Marshal(record)
		if err != nil {
			return err
		}
		text = string(encoded)
	}
	patch, err := json.Marshal(map[string]any{"data": map[string]any{key: text}})
	if err != nil {
		return err
	}
	configMaps := c.Typed.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	_, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: configMap}}, metav1.CreateOptions{FieldManager: Manager})
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = configMaps.Patch(ctx, configMap, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: Manager})
	}
	return err
}

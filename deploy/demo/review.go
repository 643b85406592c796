package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// showReview tests a change on every node, of which one has been edited by hand, and then applies just what the test showed.
func showReview(ctx context.Context, f *fleet) error {
	heading("Review a change; w2 has been edited by hand")
	if _, err := f.ask(ctx, "apply", "*", "shop.limits"); err != nil {
		return err
	}
	edited := filepath.Join(f.home("w2"), "limits.conf")
	if err := os.WriteFile(edited, []byte("node w2\nworkers 64\n"), 0o644); err != nil {
		return err
	}
	fmt.Println("$ orchctl apply '*' shop.limits --pillar workers=8 --test")
	shown, err := f.ask(ctx, "apply", "*", "shop.limits", "--pillar", "workers=8", "--test")
	if err != nil {
		return err
	}
	fmt.Println(shown)
	offered := regexp.MustCompile(`--reviewed (\w+)`).FindStringSubmatch(shown)
	if offered == nil {
		return errors.New("the test made no review")
	}
	fmt.Println("$ orchctl apply --reviewed", offered[1])
	applied, err := f.ask(ctx, "apply", "--reviewed", offered[1])
	if err != nil {
		return err
	}
	fmt.Println(regexp.MustCompile(`.*\z`).FindString(applied))
	if limits, err := os.ReadFile(edited); err != nil || !bytes.Contains(limits, []byte("workers 8\n")) {
		return errors.Join(err, fmt.Errorf("the review was not applied to w2, which has %q", limits))
	}
	return nil
}

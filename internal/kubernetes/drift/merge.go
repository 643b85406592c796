// Package drift compares what a cluster keeps in its API with the pillar. The master rolls the difference out, and a highstate names it.
package drift

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Document is a configuration, or a part of one, as JSON decodes.
type Document = map[string]any

// Difference is one setting that changes. A nil value is one that is not set.
type Difference struct {
	Path     string
	From, To any
}

func (d Difference) String() string {
	show := func(v any) string {
		if v == nil {
			return "not set"
		}
		text, _ := json.Marshal(v) // it came from JSON
		return string(text)
	}
	return fmt.Sprintf("%s: %s -> %s", d.Path, show(d.From), show(d.To))
}

// Merge lays wanted over live, and takes out what only the pillar of before had. What neither names stays as it is.
func Merge(path string, live, before, wanted Document) (merged Document, differences []Difference) {
	merged = Document{}
	maps.Copy(merged, live)
	named := Document{}
	maps.Copy(named, before)
	maps.Copy(named, wanted)
	for _, key := range slices.Sorted(maps.Keys(named)) {
		place := path + ":" + key
		had, has := live[key]
		var found []Difference
		_, isDocument := named[key].(Document)
		switch {
		case isDocument:
			merged[key], found = Merge(place, as[Document](had), as[Document](before[key]), as[Document](wanted[key]))
		case key == "certSANs" || strings.HasPrefix(key, "extra"):
			merged[key], found = mergeByName(place, as[[]any](had), as[[]any](before[key]), as[[]any](wanted[key]))
		// kubeadm leaves out what is zero.
		case !isSame(had, wanted[key]) && (has || !isZero(wanted[key])):
			merged[key], found = wanted[key], []Difference{{place, had, wanted[key]}}
		}
		if len(found) == 0 && !has || len(found) > 0 && merged[key] == nil {
			delete(merged, key)
		}
		differences = append(differences, found...)
	}
	return merged, differences
}

// mergeByName is Merge for a list of names, or of things that have one. A flag may be given several times.
func mergeByName(path string, live, before, wanted []any) (merged []any, differences []Difference) {
	merged = slices.Clone(live)
	var names []string
	for _, item := range slices.Concat(before, wanted) {
		if !slices.Contains(names, nameOf(item)) {
			names = append(names, nameOf(item))
		}
	}
	for _, name := range names {
		isOther := func(item any) bool { return nameOf(item) != name }
		had, has := slices.DeleteFunc(slices.Clone(live), isOther), slices.DeleteFunc(slices.Clone(wanted), isOther)
		if !reflect.DeepEqual(valueOf(had), valueOf(has)) {
			merged = append(slices.DeleteFunc(merged, func(item any) bool { return !isOther(item) }), has...)
			differences = append(differences, Difference{path + ":" + name, valueOf(had), valueOf(has)})
		}
	}
	return merged, differences
}

func nameOf(item any) string {
	if fields, has := item.(Document); has {
		item = fields["name"]
	}
	return fmt.Sprint(item)
}

// valueOf returns what the items of one name say, in short.
func valueOf(items []any) any {
	var values []any
	for _, item := range items {
		if fields, has := item.(Document); has {
			fields = maps.Clone(fields)
			maps.DeleteFunc(fields, func(key string, v any) bool { return key == "name" || isZero(v) })
			if item = fields; len(fields) == 1 && fields["value"] != nil {
				item = fields["value"]
			}
		}
		values = append(values, item)
	}
	switch len(values) {
	case 0:
		return nil
	case 1:
		return values[0]
	}
	return values
}

// isSame allows for how kubeadm spells a duration: it stores 1h as 1h0m0s.
func isSame(had, wanted any) bool {
	duration, err := time.ParseDuration(as[string](wanted))
	return reflect.DeepEqual(had, wanted) || err == nil && had == duration.String()
}

func isZero(v any) bool {
	items, isList := v.([]any)
	return v == nil || isList && len(items) == 0 || reflect.ValueOf(v).IsZero()
}

// as returns the zero T for anything else.
func as[T any](v any) T {
	typed, _ := v.(T)
	return typed
}

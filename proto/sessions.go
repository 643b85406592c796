package proto

import "strings"

// No operator with a key of its own has an @ in its name, so nothing that a provider says can pass for one.

// IsGroup reports whether it is @NAME, which holds the rules for a group of the provider.
func (o *Operator) IsGroup() bool { return strings.HasPrefix(o.GetName(), "@") }

// IsPerson reports whether it is someone who signs in through the provider.
func (o *Operator) IsPerson() bool { return strings.Index(o.GetName(), "@") > 0 }

// Word returns the kind as it is shown.
func (k Session_Kind) Word() string { return strings.ReplaceAll(strings.ToLower(k.String()), "_", "-") }

package jinja

import "slices"

// BuiltinForms returns how each builtin is written, less its arguments. § stands for any subject.
func BuiltinForms() []string {
	l := sharedLibrary()
	var forms []string
	for prefix, known := range map[string]table{
		"§ | ": l.filters, "§ is ": l.tests, "": l.globals, "'a {} b'.": l.str, "'é'.encode().": l.bytes,
		"[2, 1].": l.list, "{'a': 1}.": l.dict, "{'b': 1}.": l.oldDict, "('ab' | unique).": l.set, "(1.5).": l.number,
	} {
		for name := range known {
			forms = append(forms, prefix+name)
		}
	}
	slices.Sort(forms)
	return forms
}

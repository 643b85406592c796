package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"orch/internal/salt/function/args"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// Kind binds the arguments of one kind of step. It returns a Spec even with an error.
type Kind func(*value.Dict) (Spec, error)

// KindOf returns the kind whose arguments are the fields of A, with the tags of package args.
// The further tag not:"other" refuses an argument beside that other one.
func KindOf[A any, P interface {
	*A
	Spec
}]() Kind {
	bind := newBinder(reflect.TypeFor[A]())
	return func(keywords *value.Dict) (Spec, error) {
		spec := P(new(A))
		if err := bind(spec, keywords); err != nil {
			return spec, err
		}
		return spec, spec.check()
	}
}

type unknownArgument struct{ name, hint string }

func (u *unknownArgument) Error() string {
	return fmt.Sprintf("there is no argument %q%s", u.name, u.hint)
}

// newBinder returns what fills a pointer to a struct. It passes over the arguments of others.
func newBinder(fields reflect.Type, others ...args.Param) func(pointer any, keywords *value.Dict) error {
	params := args.ParamsOf(reflect.New(fields).Interface())
	known := slices.Concat(others, params)
	exclusive := slices.DeleteFunc(reflect.VisibleFields(fields), func(field reflect.StructField) bool { return field.Tag.Get("not") == "" })
	return func(pointer any, keywords *value.Dict) error {
		if unknown := args.Unknown(known, keywords); len(unknown) > 0 {
			return &unknownArgument{unknown[0], suggest.Hint(unknown[0], args.Names(known))}
		}
		for _, field := range exclusive {
			one, other := field.Tag.Get("arg"), field.Tag.Get("not")
			if value.Truthy(keywords.At(one)) && value.Truthy(keywords.At(other)) {
				return fmt.Errorf("give %s or %s, not both", one, other)
			}
		}
		return args.Fill(pointer, params, nil, keywords)
	}
}

// Outline is a kind of [Operation] without its function, for programs that check plans and do not link that.
type Outline struct {
	Targeted bool
	Conduct  Conduct
	// Fields are those of its struct, besides [OnMaster] and [Target].
	Fields []struct{ Name, Type, Tag string }
}

type outlined struct {
	OnMaster
	conduct Conduct
}

func (o *outlined) Conduct() Conduct { return o.conduct }

type outlinedOnNodes struct {
	outlined
	Target
}

// Kind returns a kind that takes and refuses what the real one does. samples has a value of each field's type.
func (o Outline) Kind(samples ...any) Kind {
	var fields []reflect.StructField
	for _, field := range o.Fields {
		at := slices.IndexFunc(samples, func(sample any) bool { return reflect.TypeOf(sample).String() == field.Type })
		fields = append(fields, reflect.StructField{Name: field.Name, Type: reflect.TypeOf(samples[at]), Tag: reflect.StructTag(field.Tag)})
	}
	create := func() Spec { return &outlined{conduct: o.Conduct} }
	if o.Targeted {
		create = func() Spec { return &outlinedOnNodes{outlined: outlined{conduct: o.Conduct}} }
	}
	own, shared := reflect.StructOf(fields), args.ParamsOf(create())
	bind := newBinder(own, shared...)
	return func(keywords *value.Dict) (Spec, error) {
		spec := create()
		return spec, cmp.Or(bind(reflect.New(own).Interface(), keywords), args.Fill(spec, shared, nil, keywords))
	}
}

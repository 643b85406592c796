package jinja

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// library holds all that is built in. It is made on first use, and never changed.
type library struct {
	filters, tests, globals table
	// The methods of each type.
	str, bytes, list, tuple, dict, set, number table
	// Python 2's dict methods, which give way to a key of the same name.
	oldDict table
	// The functions of json_query.
	query table
}

var sharedLibrary = sync.OnceValue(func() *library {
	l := &library{
		filters: newTable(
			textFilters, saltTextFilters, regexFilters, numberFilters, listFilters, selectFilters, setFilters,
			serialFilters, dataFilters, digestFilters, dateFilters, htmlFilters, wrapFilters, tupleFilters, ipFilters, hostFilters, queryFilters,
		),
		tests:   newTable(typeTests, valueTests),
		globals: newTable(globalFunctions),
		str:     newTable(caseMethods, searchMethods, splitMethods, layoutMethods),
		bytes:   newTable(bytesMethods),
		list:    newTable(tupleMethods, listMethods),
		tuple:   newTable(tupleMethods),
		dict:    newTable(dictMethods),
		oldDict: newTable(oldDictMethods),
		set:     newTable(setMethods),
		query:   newTable(queryFunctions),
		number:  newTable(numberMethods),
	}
	l.classify()
	return l
})

func (l *library) methodsOf(owner any) table {
	switch owner := owner.(type) {
	case string:
		return l.str
	case value.Bytes:
		return l.bytes
	case *value.List:
		return l.list
	case value.Tuple:
		return l.tuple
	case *value.Dict:
		return l.dict
	case int, float64:
		return l.number
	case *view:
		if owner.kind == viewSet {
			return l.set
		}
		return l.tuple
	}
	return nil
}

func (l *library) filter(name string, isTest bool) (*builtin, error) {
	switch {
	case isTest:
		return l.tests.find("test", name)
	case name == "http_query" || name == "dns_check":
		return nil, fmt.Errorf("orch does not have Salt's filter %s, which needs the network; do that work in a state", name)
	}
	return l.filters.find("filter", name)
}

type table map[string]*builtin

func newTable(families ...func(table)) table {
	t := table{}
	for _, family := range families {
		family(t)
	}
	return t
}

func (t table) find(kind, name string) (*builtin, error) {
	if found := t[name]; found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("there is no %s %q%s", kind, name, suggest.Hint(name, t.names()))
}

func (t table) names() []string { return slices.Collect(maps.Keys(t)) }

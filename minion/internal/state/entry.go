package state

import "orch/internal/salt/function/catalog"

// Entry describes f.
func (f Func) Entry() catalog.Entry {
	return catalog.Entry{Name: f.Name, Doc: f.Doc, Params: f.Params(), Unsupported: f.Unsupported, Watches: f.OnWatch != nil}
}

package engine

// Each further name adds a little to a question whose answer may be dropped.
const maxUpcoming = 16

// upcoming returns the names of a module's next states, up to a state whose guard would have the answers dropped.
func (r *run) upcoming(module string) (names []string) {
	for _, index := range r.left {
		chunk := r.graph.chunks[index]
		if len(names) == maxUpcoming || chunk.Args.Has("onlyif") || chunk.Args.Has("unless") {
			break
		} else if chunk.Module == module {
			names = append(names, chunk.Name)
		}
	}
	return names
}

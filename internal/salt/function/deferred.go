package function

// Deferred holds the changes that earlier states have put off, so that several share their syncs.
type Deferred interface {
	// Await makes them now, if they may alter what is at path.
	Await(path string)
	// AwaitAll makes them now.
	AwaitAll()
}

// Await comes before a look at path, by a state that may be deferred.
func (e *Env) Await(path string) {
	if e.Deferred != nil {
		e.Deferred.Await(path)
	}
}

// AwaitInTree is [Env.Await] for a file of the tree. Without a master that is a folder on the node, which states can write.
func (e *Env) AwaitInTree(name string) {
	if folder, isLocal := e.Files.(interface{ Locate(string) string }); isLocal && e.Deferred != nil {
		e.Deferred.Await(folder.Locate(name))
	}
}

// AwaitAll comes before a state does something that may look at any part of the node, or change it.
func (e *Env) AwaitAll() {
	if e.Deferred != nil {
		e.Deferred.AwaitAll()
	}
}

// NeedsNoNode reports whether f is known to work on the job's own data alone, so that nothing which was put off must come first.
func (f Func) NeedsNoNode() bool { return !f.InPython && (f.Pure || needsNoNode(f.Name)) }

// needsNoNode reports whether a built-in function works on the job's own data alone. It names those that templates call often.
func needsNoNode(name string) bool {
	switch name {
	case "pillar.get", "pillar.item", "pillar.filter_by", "grains.get", "grains.item", "grains.filter_by", "config.get", "config.option",
		"slsutil.merge", "slsutil.update", "slsutil.serialize", "slsutil.banner", "defaults.merge", "defaults.deepcopy":
		return true
	}
	return false
}

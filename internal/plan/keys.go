package plan

// DeleteKey has the master forget a node, unless it has been enrolled anew since the run began.
type DeleteKey struct {
	OnMaster
	Target
}

// Conduct implements [Operation].
func (*DeleteKey) Conduct() Conduct { return Conduct{Disruption: "delete the key of", Deletes: true} }

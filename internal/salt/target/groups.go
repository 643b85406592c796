package target

// Groups maps the name of each node group to its expression.
type Groups map[string]string

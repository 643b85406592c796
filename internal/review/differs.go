package review

// Differs begins the return of a job that a node has declined, because it is not as a review showed.
const Differs = "Nothing was changed, since this node is not as it was reviewed:"

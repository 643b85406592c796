package function

// Expecter is a tree that is fetched from afar, and can fetch together the files that will be read together.
type Expecter interface {
	// Expect names files, and folders of files, that are likely to be read in this order.
	Expect(names ...string)
}

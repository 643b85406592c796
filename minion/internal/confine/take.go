package confine

// TakeDenied is [Cell.Denied] for a program that does one thing after another. It starts the notes afresh.
func (c *Cell) TakeDenied() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	denied := c.denied
	c.denied = nil
	return denied
}

package content

// Fault says why the first file that is withheld is, or returns "" if both trees are served whole.
func (s *Snapshot) Fault() string {
	for _, file := range s.files {
		if file.Fault != "" {
			return file.Fault
		}
	}
	return ""
}

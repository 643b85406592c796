package proto

import (
	"fmt"
	"time"
)

// Words says who holds a node, since when and why. It goes on from "held".
func (h *Hold) Words() string {
	since := time.UnixMilli(h.GetSinceMs()).UTC().Format("2006-01-02 15:04 MST")
	return fmt.Sprintf("by %s since %s: %s", h.GetOperator(), since, h.GetReason())
}

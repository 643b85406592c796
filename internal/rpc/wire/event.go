package wire

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"orch/proto"
)

// The limits of a node's event, in bytes.
const (
	MaxEventTag  = 256
	MaxEventData = 16 << 10
)

// CheckEvent refuses an event that a node may not send.
func CheckEvent(node string, event *proto.EventRequest) error {
	switch {
	case event.Tag == "" || len(event.Tag) > MaxEventTag || len(event.Data) > MaxEventData:
		return fmt.Errorf("an event needs a tag of at most %d bytes, and may carry %d KiB", MaxEventTag, MaxEventData>>10)
	case !utf8.ValidString(event.Tag):
		return fmt.Errorf("the event's tag %q is not UTF-8", event.Tag)
	case !maySend(node, event.Tag):
		return errors.New("tags that start with salt/ or orch/ are the master's; choose another")
	}
	return nil
}

// maySend keeps the master's tags from a node, but for those of fire_event and of beacons that name that node.
func maySend(id, tag string) bool {
	if rest, isResult := strings.CutPrefix(tag, "salt/state_result/"); isResult {
		_, afterJob, _ := strings.Cut(rest, "/")
		return strings.HasPrefix(afterJob, id+"/")
	}
	return strings.HasPrefix(tag, "salt/beacon/"+id+"/") || !strings.HasPrefix(tag, "salt/") && !strings.HasPrefix(tag, "orch/")
}

package sls

import (
	"crypto/rand"
	"regexp"
	"strings"
	"sync"

	"orch/internal/salt/mark/secret"
	"orch/internal/salt/mark/standin"
	"orch/internal/salt/value"
)

// SlotPrefix starts an argument that is worked out when its state runs:
//
//	__slot__:salt:user.info(web).home ~ /.profile
const SlotPrefix = "__slot__:"

// A slot runs only if the tree spells out its prefix and function. So each one in a file gets a seal
// before the file is rendered, which no data can have, and loses it afterwards.
var (
	slotSeal = sync.OnceValue(rand.Text)
	slotHead = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(SlotPrefix + `salt: *[\w.]+ *\(`) })
)

func sealSlots(text string) string {
	if !strings.Contains(text, SlotPrefix) {
		return text
	}
	return slotHead().ReplaceAllString(text, "${0}"+slotSeal())
}

func unsealSlots(text string) string { return strings.ReplaceAll(text, slotSeal(), "") }

// takeSlots returns a rendered file without seals, and notes which of its texts are slots.
func (c *compiler) takeSlots(body *value.Dict, at location) *value.Dict {
	data := c.tree.env.Reported
	return secret.MapText(body, func(sealed string) string {
		text := unsealSlots(sealed)
		if text == sealed {
			return sealed
		}
		shadow, isReported := data.Shadow(sealed)
		if isReported {
			data.AddMixed(text, unsealSlots(shadow))
		}
		head := slotHead().FindStringIndex(sealed)
		if head == nil || head[0] > 0 || !strings.HasPrefix(sealed[head[1]:], slotSeal()) {
			return text
		}
		gaps, aligned := standin.Gaps(sealed, shadow)
		if isReported && (!aligned || strings.ContainsAny(strings.Join(gaps, ""), `,=()[]{}'"~`)) {
			c.fail(at, "what a node reported would change the arguments of the slot %s...)", sealed[:head[1]])
		}
		c.slots[value.IDOf(text)] = true
		return text
	}).(*value.Dict)
}

// IsSlot reports whether a text in the chunk's arguments is a slot. An equal text that came from data is none.
func (c *Chunk) IsSlot(text string) bool { return c.slots[value.IDOf(text)] }

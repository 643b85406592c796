package harness

import (
	"strings"

	"github.com/stretchr/testify/require"
)

// Press sends keys as a keyboard does, one after the other: a letter, or a name such as Tab, perhaps after Shift+ or Ctrl+.
func (b *Browser) Press(keys ...string) {
	b.t.Helper()
	codes := map[string]int{"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36, "ArrowUp": 38, "ArrowDown": 40}
	for _, pressed := range keys {
		modifier, key, modified := strings.Cut(pressed, "+")
		if !modified {
			modifier, key = "", pressed
		}
		event := fields{"type": "keyDown", "key": key, "windowsVirtualKeyCode": codes[key], "modifiers": map[string]int{"Ctrl": 2, "Shift": 8}[modifier]}
		switch {
		case key == "Enter":
			event["text"] = "\r"
		case len(key) == 1:
			event["windowsVirtualKeyCode"] = int(strings.ToUpper(key)[0])
			if !modified {
				event["text"] = key
			}
		default:
			require.Contains(b.t, codes, key)
		}
		b.do("Input.dispatchKeyEvent", event)
		event["type"] = "keyUp"
		b.do("Input.dispatchKeyEvent", event)
	}
}

// Focused names what has the focus, by its label or else by its text.
func (b *Browser) Focused() string {
	b.t.Helper()
	name, _ := b.Eval("(e => e === document.body ? '' : e.ariaLabel ?? e.textContent)(document.activeElement)").(string)
	return name
}

// AwaitFocus waits until Focused is name.
func (b *Browser) AwaitFocus(name string) {
	b.t.Helper()
	b.await("the focus on "+name, func() bool { return b.Focused() == name })
}

// Choose goes through a drop-down with the arrow keys, until it shows an option.
func (b *Browser) Choose(selector, option string) {
	b.t.Helper()
	b.AwaitTrue("!document.querySelector(%q).focus()", selector)
	b.Press("Home")
	b.await(option+" in "+selector, func() bool {
		if b.Eval("document.activeElement.selectedOptions[0].text") == option {
			return true
		}
		b.Press("ArrowDown")
		return false
	})
}

package value

import "unsafe"

// TextID tells a string from an equal one that was made elsewhere. A copy of a string
// has its ID, so it stays the same through variables, lists and dicts.
type TextID struct {
	start  *byte
	length int
}

// IDOf returns the ID of a string. Go shares strings of one byte, so clone one that has to stand apart.
func IDOf(text string) TextID { return TextID{unsafe.StringData(text), len(text)} }

// Texts returns the strings in v, with its keys and its numbers as they print.
func Texts(v any) []string { return appendTexts(nil, v, 0) }

func appendTexts(texts []string, v any, depth int) []string {
	if depth > MaxDepth {
		return texts
	}
	switch v := v.(type) {
	case string:
		return append(texts, v)
	case Bytes:
		return append(texts, string(v))
	case int, float64:
		return append(texts, Str(v))
	case *Dict:
		for key, item := range v.All() {
			texts = appendTexts(appendTexts(texts, key, depth+1), item, depth+1)
		}
	}
	items, _ := Items(v)
	for _, item := range items {
		texts = appendTexts(texts, item, depth+1)
	}
	return texts
}

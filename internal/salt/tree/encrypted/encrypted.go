// Package encrypted finds the age-encrypted values in pillar files. It does not link age.
package encrypted

import (
	"bytes"
	"encoding/base64"
	"io"
	"regexp"
	"strings"
	"sync"

	"orch/internal/salt/source"
	"orch/internal/salt/tree"
	"orch/proto"
)

const tag = "!age"

// MaxValue is the most bytes that one value may hold, decrypted.
const MaxValue = 1 << 20

// Write returns a ciphertext as it stands in a pillar file.
func Write(ciphertext []byte) string {
	return tag + " " + base64.StdEncoding.EncodeToString(ciphertext)
}

// Value is a ciphertext in a file.
type Value struct {
	At     source.Position
	Base64 string
}

// Replace returns files in which each encrypted value reads as the word that standIn gives for it.
// That is before Jinja and YAML see the text, so only what the file itself holds is ever taken for one.
func Replace(files tree.FS, standIn func(Value) string) tree.FS {
	// On one line, where every age file starts the same, or as `age --armor` writes it.
	pattern := sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(tag + `\s+(?:(YWdl[A-Za-z0-9+/=]*)|\|[-+]?\s+-----BEGIN AGE ENCRYPTED FILE-----([A-Za-z0-9+/=\s]+)-----END AGE ENCRYPTED FILE-----)`)
	})
	return tree.FS{Index: files.Index, Content: func(file *proto.File) (io.ReadCloser, error) {
		content, err := files.Content(file)
		if err != nil {
			return nil, err
		}
		defer content.Close()
		data, err := io.ReadAll(content)
		if err == nil && bytes.Contains(data, []byte(tag)) {
			data = []byte(replace(pattern(), file.Path, string(data), standIn))
		}
		return io.NopCloser(bytes.NewReader(data)), err
	}}
}

func replace(pattern *regexp.Regexp, path, text string, standIn func(Value) string) string {
	var out strings.Builder
	line, done := 1, 0
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		before, written := text[done:at[0]], text[at[0]:at[1]]
		line += strings.Count(before, "\n")
		body := text[max(at[2], at[4]):max(at[3], at[5])]
		word := standIn(Value{At: source.Position{File: path, Line: line}, Base64: strings.Join(strings.Fields(body), "")})
		// Later lines keep their numbers.
		breaks := strings.Count(written, "\n")
		out.WriteString(before + word + strings.Repeat("\n", breaks))
		line, done = line+breaks, at[1]
	}
	return out.String() + text[done:]
}

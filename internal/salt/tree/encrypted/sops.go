package encrypted

import (
	"bytes"
	"io"
	"path"
	"regexp"
	"strings"
	"sync"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
	"orch/proto"
)

// SOPSValue is how each encrypted value of a SOPS file starts.
const SOPSValue = "ENC[AES256_GCM,"

var sopsMAC = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(^|[\s"{,]|sops_)mac["' ]*[:=]["' ]*` + regexp.QuoteMeta(SOPSValue))
})

// SOPSFile is a file that sops has encrypted.
type SOPSFile struct {
	Path string
	// Format is as sops names it.
	Format string
	Data   []byte
	// Written is the data of YAML or JSON, with its values still encrypted.
	Written *value.Dict
}

// IsStructured reports whether a format of sops is one whose values pillar reads one by one.
func IsStructured(format string) bool { return format == "yaml" || format == "json" }

// ReplaceSOPS returns files in which each SOPS file reads as what open gives for it.
func ReplaceSOPS(files tree.FS, open func(SOPSFile) ([]byte, error)) tree.FS {
	return tree.FS{Index: files.Index, Content: func(file *proto.File) (io.ReadCloser, error) {
		content, err := files.Content(file)
		if err != nil {
			return nil, err
		}
		defer content.Close()
		data, err := io.ReadAll(content)
		if err == nil && bytes.Contains(data, []byte(SOPSValue)) && sopsMAC().Match(data) {
			data, err = open(readSOPS(file.Path, source.Text(data)))
		}
		return io.NopCloser(bytes.NewReader(data)), err
	}}
}

func readSOPS(name, text string) SOPSFile {
	// A first line that names a renderer was for Salt's sake.
	if strings.HasPrefix(text, "#!") {
		_, text, _ = strings.Cut(text, "\n")
	}
	file := SOPSFile{Path: name, Format: "yaml", Data: []byte(text)}
	written, err := value.ParseJSON(file.Data)
	if err == nil {
		file.Format = "json"
	} else {
		written, _ = saltyaml.LoadData(text) // sops says what is wrong with it
	}
	file.Written, _ = written.(*value.Dict)
	if file.Written != nil {
		file.Written.Delete("sops")
	}
	switch ending := path.Ext(name); {
	case ending == ".env":
		file.Format = "dotenv"
	case ending == ".ini":
		file.Format = "ini"
	case file.Format == "json" && ending != ".json" && file.Written.Len() == 1 && file.Written.Has("data"):
		// That is how sops wraps a file whose ending it does not know, which .sls is.
		file.Format = "binary"
	}
	return file
}

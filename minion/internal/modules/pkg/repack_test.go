package pkg

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyWhatMayBeLostIsRepacked(t *testing.T) {
	const offers = `
linux-image-amd64 | 6.1.3 | http://mirror.example.org stable/main amd64 Packages
linux-headers-amd64 | 6.1.3 | http://mirror.example.org stable/main amd64 Packages
linux-doc | 6.1.3 | http://mirror.example.org stable/main amd64 Packages
linux-doc | 6.1.2 | http://mirror.example.org stable/main amd64 Packages
`
	named, local := debian{name: "linux-image-amd64", version: "6.1.2"}, debian{name: "local", version: "1"}
	movesAlong, stillOffered := debian{name: "linux-headers-amd64", version: "6.1.2"}, debian{name: "linux-doc", version: "6.1.2"}
	oldKernel := debian{name: "linux-image-6.1.0-1-amd64", version: "6.1.1"}
	kept := atRisk([]debian{named, local, movesAlong, stillOffered, oldKernel}, []string{named.name, local.name}, offers)
	assert.Equal(t, []debian{named, local, movesAlong}, kept)
}

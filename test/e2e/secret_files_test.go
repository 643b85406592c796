package e2e

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func TestAFileWithASecretIsPrivateAndShowsNoDiff(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base:
  '*': [app]
-- pillar/app.sls --
word: first
token: !secret aaa-old-horse
-- states/app.sls --
@DIR@/plain:
  file.managed:
    - contents: {{ pillar.word }}
@DIR@/tokens:
  file.managed:
    - contents: {{ [pillar.token, 'mmm-public'] | sort | json }}
@DIR@/shared:
  file.managed:
    - contents: {{ pillar.token }}
    - mode: '0640'
`)
	f.Join("pool", "w1")
	mode := func(name string) fs.FileMode {
		info, err := os.Stat(f.Path(name))
		require.NoError(t, err)
		return info.Mode()
	}
	f.Ctl("apply", "w1", "app").Exits(0)
	assert.Equal(t, []fs.FileMode{0o600, 0o640}, []fs.FileMode{mode("tokens"), mode("shared")})
	assert.NotZero(t, mode("plain")&0o044)

	for _, c := range []struct{ word, token, written string }{
		{"second", "!secret zzz-new-horse", "mmm-public\nzzz-new-horse\n"},
		{"third", "none", "mmm-public\nnone\n"},
	} {
		f.WriteFile("pillar/app.sls", "word: "+c.word+"\ntoken: "+c.token+"\n")
		shown := f.Ctl("apply", "w1", "app", "--test").Stdout + f.Ctl("apply", "w1", "app").Exits(0).Stdout
		assert.Equal(t, c.written, f.Read("tokens"))
		assert.Contains(t, shown, "+"+c.word)
		assert.Contains(t, shown, "withheld")
		assert.NotContains(t, shown, "horse")
	}
}

package store

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// They tell a copy of the test that it is the one to panic, and where.
const (
	panicInVariable  = "TEST_PANIC_IN"
	panicDirVariable = "TEST_PANIC_DIR"
)

func TestAPanicUnderTheLockEndsTheProcessWhateverWouldRecover(t *testing.T) {
	halfDone := func(tx *Tx) {
		tx.Record(note("half", "done"))
		panic("a bug")
	}
	ways := map[string]func(opened){
		"Submit": func(st opened) { st.Submit(halfDone) },
		"Update": func(st opened) { _ = st.Update(func(tx *Tx) error { halfDone(tx); return nil }) },
		"View":   func(st opened) { st.View(func(*Tx) { panic("a bug") }) },
	}
	if way, isCopy := ways[os.Getenv(panicInVariable)]; isCopy {
		st := open(t, jetStreamIn(t, os.Getenv(panicDirVariable)))
		require.NoError(t, st.put("acknowledged", "a"))
		// net/http recovers from a handler's panic.
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { way(st) }))
		defer server.Close()
		if response, err := server.Client().Get(server.URL); err == nil {
			require.NoError(t, response.Body.Close())
		}
		require.NoError(t, st.put("later", "b"))
		return
	}
	for name := range ways {
		dir := t.TempDir()
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), panicInVariable+"="+name, panicDirVariable+"="+dir)
		output, _ := child.CombinedOutput()
		assert.Equal(t, panicStatus, child.ProcessState.ExitCode(), name)
		assert.Regexp(t, `(?s)panic in a transaction: a bug.*panic_test\.go`, string(output), name)
		assert.Equal(t, map[string]string{"acknowledged": "a"}, open(t, jetStreamIn(t, dir)).texts, name)
	}
}

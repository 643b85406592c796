package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

const (
	// A copy is kept in the master's log with its job.
	largestCopy = 16 << 20
	// The content goes as pillar, which is never shown with a job's arguments, nor read for slots.
	copyKey = "orchctl_cp"
)

func newCopyCommand(c *ctl) *cobra.Command {
	var flags jobFlags
	var test bool
	var mode string
	command := leaf("cp TARGET FILE PATH", "Copy a file of this machine to nodes", 3, 3, func(ctx context.Context, words []string) error {
		call, err := copyCall(words[1], words[2], mode, test)
		if err != nil {
			return err
		}
		return c.runJob(ctx, &proto.JobRequest{Target: words[0], Call: call}, flags)
	})
	command.Example = `  orchctl cp web motd /etc/motd
  orchctl cp db1 fix.sh /usr/local/bin/ --mode 755`
	command.Flags().BoolVar(&test, "test", false, "change nothing, and show where the file differs")
	command.Flags().Func("mode", "the file's `mode`, in octal (default: a file that is there keeps its own)", func(text string) error {
		if mode = text; !regexp.MustCompile(`^[0-7]{3,4}$`).MatchString(mode) {
			return fmt.Errorf("it is in octal, such as 644, and not %.20q", mode)
		}
		return nil
	})
	addSaltKeywords(command)
	return flags.addAllTo(c, command)
}

// copyCall is file.managed, so that a copy is whole or not there, and can be tested and undone.
func copyCall(file, path, mode string, test bool) (*proto.Call, error) {
	if !strings.HasPrefix(path, "/") {
		return nil, fmt.Errorf("the path on the nodes begins with a slash, and %.80q does not", path)
	} else if strings.HasSuffix(path, "/") {
		path += filepath.Base(file)
	}
	content, permissions, err := readCopy(file)
	if err != nil {
		return nil, err
	}
	// A new file that holds a secret gets 0600. Only text can be marked as one.
	var secrets []string
	if private := permissions&0o004 == 0; private && utf8.ValidString(content) {
		secrets = []string{content}
	} else if private {
		mode = cmp.Or(mode, "0600")
	}
	// What a template prints keeps every byte, where plain contents have their line endings changed.
	keywords := value.NewDict("contents", "{{ pillar."+copyKey+" }}", "template", "jinja", "contents_newline", false, "show_changes", false,
		"pillar", value.NewDict(copyKey, content))
	call, err := wire.NewCall("state.single", []any{"file.managed", path}, document.WithAny(keywords, "mode", mode, "test", test))
	if err != nil {
		return nil, err
	}
	call.Secrets = secrets
	return call, nil
}

func readCopy(path string) (content string, _ fs.FileMode, _ error) {
	const instead = "put it in the state tree, for file.managed or file.recurse"
	file, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", 0, err
	} else if info.IsDir() {
		return "", 0, fmt.Errorf("%s is a folder, and cp takes one file; %s", path, instead)
	}
	data, err := io.ReadAll(io.LimitReader(file, largestCopy+1))
	if len(data) > largestCopy {
		return "", 0, fmt.Errorf("%s is over %d MiB, which is the limit of cp; %s", path, largestCopy>>20, instead)
	}
	return string(data), info.Mode().Perm(), err
}

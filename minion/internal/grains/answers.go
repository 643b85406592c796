package grains

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"orch/internal/salt/tree/stamp"
)

// answers is where one call leaves for the next what a program said of the machine. A minion asks once, and needs none.
type answers struct {
	folder   string
	readOnly bool
}

// KeepAnswersIn is called before the first look. With readOnly, it only uses those that are there.
func (m *Machine) KeepAnswersIn(folder string, readOnly bool) {
	m.detector.answers = answers{folder, readOnly}
}

// lastingOutput is output for an answer that holds until the machine or the container boots again, or the program is replaced.
func (d *detector) lastingOutput(argv ...string) string {
	circumstances, known := d.circumstances(argv)
	if !known {
		return d.output(argv...)
	}
	name := filepath.Join(d.answers.folder, argv[0])
	kept, _ := os.ReadFile(name) // Without it, the program is asked.
	if answer, holds := strings.CutPrefix(string(kept), circumstances); holds {
		return answer
	}
	answer := d.output(argv...)
	// An answer that was cut short does not end its line.
	if strings.HasSuffix(answer, "\n") && !d.answers.readOnly {
		_ = replaceFile(name, circumstances+answer) // The next call then asks again.
	}
	return answer
}

func (d *detector) circumstances(argv []string) (line string, known bool) {
	if d.answers.folder == "" {
		return "", false
	}
	program, _ := exec.LookPath(argv[0]) // Then Stat fails too.
	info, err := os.Stat(program)
	if err != nil {
		return "", false
	}
	version, settled := stamp.Of(info)
	boot := d.text("proc/sys/kernel/random/boot_id")
	container, err := os.Readlink("/proc/self/ns/pid")
	return fmt.Sprintln(argv, version, boot, container), settled && boot != "" && err == nil
}

// replaceFile does not sync, since nothing in the file holds after a power cut.
func replaceFile(name, text string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	draft := fmt.Sprint(name, ".", os.Getpid())
	defer os.Remove(draft)
	if err := os.WriteFile(draft, []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, name)
}

package uplink

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"orch/internal/daemon/datadir"
	"orch/proto"
)

// ended follows the enrolment in its file, once a master has said that the key was deleted or rejected.
const ended = " ended"

// machine differs on a copy of the data folder, and on a clone of the whole disk where the hardware has a number.
func (u *Uplink) machine() string {
	sum := sha256.New()
	for _, path := range []string{"/etc/machine-id", "/sys/class/dmi/id/product_uuid", "/proc/device-tree/serial-number"} {
		number, _ := os.ReadFile(path) // few machines have all three
		sum.Write(number)
	}
	if info, err := os.Stat(filepath.Dir(u.config.KeyFile)); err == nil {
		fmt.Fprint(sum, info.Sys().(*syscall.Stat_t).Ino)
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// identify adds to a hello who says it.
func (u *Uplink) identify(hello *proto.Hello) *proto.Hello {
	hello.Machine = u.machine()
	if enrolment, isOver := strings.CutSuffix(u.enrolment(), ended); isOver {
		hello.EndedEnrolment = enrolment
	}
	return hello
}

func (u *Uplink) enrolmentFile() string {
	return filepath.Join(filepath.Dir(u.config.KeyFile), "enrolment")
}

func (u *Uplink) enrolment() string {
	stored, _ := os.ReadFile(u.enrolmentFile()) // there is none before the first welcome
	return string(stored)
}

func (u *Uplink) keepEnrolment(enrolment string) error {
	if enrolment == u.enrolment() {
		return nil
	}
	return datadir.WriteFile(u.enrolmentFile(), []byte(enrolment))
}

// endEnrolment keeps a master that is restored from an older backup from taking this node back.
func (u *Uplink) endEnrolment() {
	if enrolment := strings.TrimSuffix(u.enrolment(), ended); enrolment != "" {
		if err := u.keepEnrolment(enrolment + ended); err != nil {
			u.config.Log.Warn().Err(err).Msg("the end of this node's enrolment was not saved")
		}
	}
}

// replaceCopiedKey gives a clone a key of its own.
func (u *Uplink) replaceCopiedKey() error {
	// A key that a rotation has left there is the other node's too.
	if err := os.RemoveAll(u.nextKeyFile()); err != nil {
		return err
	}
	next, _, err := datadir.Key(u.nextKeyFile())
	if err == nil {
		u.adopt(next)
	}
	return err
}

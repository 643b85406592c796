package main

//go:generate env UPDATE=1 go test -count 1 -run TestTheManualIsCurrent .

import (
	"testing"

	"orch/test/reference"
)

func TestTheManualIsCurrent(t *testing.T) {
	program := newRootCommand(&ctl{})
	reference.CheckProgram(t, program)
	reference.CheckSettings(t, program, "orchctl")
}

package sls

import (
	"fmt"
	"strings"
)

// Salt takes a require or a watch that stands beside an ID's function for a module, and calls this function of it.
// So the file compiles and its other states run, but that one fails.
const besideFunction = "__call__"

// CheckBeside returns why the state function called name fails, if it is such a requisite.
func CheckBeside(name string) error {
	if requisite, isBeside := strings.CutSuffix(name, "."+besideFunction); isBeside {
		return fmt.Errorf(`%s stands beside the function, where it has no effect; write it under the function, as "- %[1]s:"`, requisite)
	}
	return nil
}

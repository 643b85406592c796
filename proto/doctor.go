package proto

import "fmt"

// Passed is the finding of a check that was made, and found nothing wrong.
func Passed(check, format string, args ...any) *Finding {
	return &Finding{Check: check, Status: Finding_OK, Detail: fmt.Sprintf(format, args...)}
}

// Failed is the finding of a check that found a fault.
func Failed(check, fault, remedy string) *Finding {
	return &Finding{Check: check, Status: Finding_FAILED, Detail: fault, Remedy: remedy}
}

// Unchecked is the finding of a check that could not be made.
func Unchecked(check, why, remedy string) *Finding {
	return &Finding{Check: check, Status: Finding_UNCHECKED, Detail: why, Remedy: remedy}
}

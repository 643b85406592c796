//go:build !amd64 && !arm64

package confine

// nativeArch is 0 where no command can be confined.
const nativeArch = 0

func olderFileRules() []rule { return nil }

// Package version says which orch this is.
package version

// Version is set by the linker in a packaged build.
var Version = "dev"

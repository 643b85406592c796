// Package file manages files, directories and links.
package file

import (
	"slices"

	"orch/internal/salt/function"
	"orch/minion/internal/state"
)

// Managed returns the state file.managed.
func Managed() state.Func {
	return state.New("file.managed", "Keep a file's content, owner and mode.", managed).Without(
		"selinux", "signature", "source_hash_sig", "signed_by_any", "signed_by_all",
		"ignore_ordering", "ignore_whitespace", "ignore_comment_characters").Deferring()
}

// States returns the file states.
func States() []state.Func {
	return []state.Func{
		Managed(),
		state.New("file.serialize", "Keep data in a file as YAML, JSON or TOML.", serialize).Without("deserializer_opts"),
		state.New("file.directory", "Keep a directory, with its owner and mode.", directory),
		state.New("file.recurse", "Keep a copy of a directory of the state tree.", recurse).Without("mode", "selinux"),
		state.New("file.symlink", "Keep a symbolic link.", symlink).Without("disallow_copy_and_unlink").Deferring(),
		state.New("file.decode", "Keep a file whose content is given in base64.", decode),
		state.New("file.hardlink", "Keep a hard link.", hardlink),
		state.New("file.mknod", "Keep a named pipe or a device node.", mknod),
		state.New("file.tidied", "Remove the old or large files under a directory.", tidied).
			Without("followlinks").NotEmpty("age", "size", "matches").Tentative(),
		state.New("file.absent", "Remove a file, link or directory.", absent),
		state.New("file.pruned", "Remove a directory that is empty, or holds only empty directories.", pruned),
		state.New("file.cached", "Keep a download in the minion's cache, or check the hash of another source.", cached).
			Without("source_hash_sig", "signed_by_any", "signed_by_all"),
		state.New("file.patch", "Apply a patch to a file or a directory, unless it has been. It needs the program patch.", patch).Without("reject_file"),
		state.New("file.exists", "Fail unless a path exists.", exists),
		state.New("file.missing", "Fail if a path exists.", missing),
		state.New("file.touch", "Create a file, or set its times.", touch),
		state.New("file.copy", "Copy a file or directory of the node.", copyPath),
		state.New("file.rename", "Move a file or directory.", rename),
		state.New("file.replace", "Replace what a regular expression matches in a file.", replace).NotEmpty("pattern"),
		state.New("file.blockreplace", "Keep the text between two marker lines.", blockreplace).NotEmpty("marker_start", "marker_end"),
		state.New("file.line", "Add, replace or delete one line.", line),
		state.New("file.keyvalue", "Keep lines of a key and its value.", keyvalue).Without("search_only"),
		state.New("file.append", "Add text to the end of a file, unless it has it.", appendText),
		state.New("file.prepend", "Add text to the start of a file, unless it has it.", prependText),
		state.New("file.comment", "Comment out the lines that match.", comment).NotEmpty("regex"),
		state.New("file.uncomment", "Remove the comment sign from the lines that match.", uncomment).NotEmpty("regex"),
		state.New("file.accumulated", "Collect lines for a later file.blockreplace, or for the variable accumulator of a file.managed template.", accumulated),
	}
}

// Functions returns the file execution functions.
func Functions() []function.Func {
	return slices.Concat(readFunctions(), writeFunctions(), copyFunctions())
}

package proto

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

const releasedFile = "testdata/released.txt"

var release = flag.Bool("release", false, "add today's messages to those that must not change")

// Older minions send these, and data folders hold them. Names count too, since the Go code is exported.
func TestNothingThatWasReleasedHasChanged(t *testing.T) {
	var today []string
	for file := range func(yield func(protoreflect.FileDescriptor) bool) {
		protoregistry.GlobalFiles.RangeFilesByPackage("orch.v1", yield)
	} {
		today = append(today, promises(file.Messages(), file.Enums())...)
	}
	slices.Sort(today)
	released, err := os.ReadFile(releasedFile)
	require.NoError(t, err)
	for line := range strings.Lines(string(released)) {
		_, kept := slices.BinarySearch(today, strings.TrimSpace(line))
		assert.True(t, kept, "changed or gone: %s; leave it as it was, and add a field with a new number", strings.TrimSpace(line))
	}
	if *release && !t.Failed() {
		require.NoError(t, os.WriteFile(releasedFile, []byte(strings.Join(today, "\n")+"\n"), 0o644))
	} else {
		assert.NotEmpty(t, released)
	}
}

// promises returns a line for each message, field and value of an enum.
func promises(messages protoreflect.MessageDescriptors, enums protoreflect.EnumDescriptors) (lines []string) {
	for i := range enums.Len() {
		for values, j := enums.Get(i).Values(), 0; j < values.Len(); j++ {
			lines = append(lines, fmt.Sprintf("%s.%s = %d", enums.Get(i).FullName(), values.Get(j).Name(), values.Get(j).Number()))
		}
	}
	for i := range messages.Len() {
		message := messages.Get(i)
		lines = append(append(lines, string(message.FullName())), promises(message.Messages(), message.Enums())...)
		for j := range message.Fields().Len() {
			lines = append(lines, describeField(message.Fields().Get(j)))
		}
	}
	return lines
}

func describeField(field protoreflect.FieldDescriptor) string {
	kind := field.Kind().String()
	if field.Message() != nil {
		kind = string(field.Message().FullName())
	} else if field.Enum() != nil {
		kind = string(field.Enum().FullName())
	}
	if field.Cardinality() == protoreflect.Repeated {
		kind = "repeated " + kind
	} else if oneof := field.ContainingOneof(); oneof != nil {
		kind += " in " + string(oneof.Name())
	}
	return fmt.Sprintf("%s = %d, %s", field.FullName(), field.Number(), kind)
}

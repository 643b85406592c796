package outline

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAModuleIsFoundByAnyNameThatItMayTake(t *testing.T) {
	for _, text := range []string{
		"def __virtual__():\n    return 'pkg' if ready else False\n\ndef list(): pass\n",
		"\ufeffNAME = 'pkg'\r\n\r\ndef __virtual__():\r\n\r\n    return NAME\r\n\r\ndef list(): pass\r\n",
		"import os\rdef __virtual__():\r    return 'pkg'\rdef list(): pass\r",
		"__virtualname__: str = \"pkg\"\n__func_alias__ = {\n    'list_': 'list',\n}\n",
		"__virtual_aliases__ = ('apt', 'pkg')\nfrom .inner import (\n    show,\n    list,\n)\n",
	} {
		files, err := Read(fstest.MapFS{"_modules/own.py": {Data: []byte(text)}}, Modules)
		require.NoError(t, err)
		assert.Equal(t, "_modules/own.py", Defining(files, "pkg.list"), text)
		assert.Empty(t, Defining(files, "pkg.install"), text)
		assert.Empty(t, Defining(files, "file.list"), text)
	}
}

func TestAProgramIsToldFromAnExecutableModule(t *testing.T) {
	for text, want := range map[string]bool{
		"import json, sys\ndef main():\n    json.dump({'return': 1}, sys.stdout)\nmain()": true,
		"print('{\"return\": 1}')":                                                  true,
		"def main():\n    print('{\"return\": 1}')\nmain()":                         true,
		"def compute(host):\n    return [host]":                                     false,
		"import json\ndef status():\n    return json.loads('1')":                    false,
		"import json\ndef status():\n    return __salt__['cmd.run']('x', stdin='')": false,
	} {
		assert.Equal(t, want, IsProgram(0o755, "#!/usr/bin/python3\n"+text), text)
		assert.False(t, IsProgram(0o644, "#!/usr/bin/python3\n"+text), text)
	}
}

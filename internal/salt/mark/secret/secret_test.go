package secret

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/salt/value"
)

func TestMaskFindsASecretInItsUsualForms(t *testing.T) {
	var secrets Set
	secrets.Add("hunter", "hunter2", "", "BEGIN\nfirst-line\nsecond-line\n", `say "x"`)
	for text, want := range map[string]string{
		"a hunter2 b":                 "a ********** b",
		"aHVudGVyMg==":                "**********",
		"+first-line\n+second-line\n": "+**********\n+**********\n",
		`{"k": "say \"x\""}`:          `{"k": "**********"}`,
		"BEGIN nothing":               "BEGIN nothing",
	} {
		assert.Equal(t, want, secrets.Mask(text))
	}
	assert.Equal(t, "hunter", (*Set)(nil).Mask("hunter"))
}

func TestMaskValueLosesNoKeyAndChangesNothing(t *testing.T) {
	var secrets Set
	secrets.Add("alpha", "bravo")
	original := value.NewDict("alpha", value.NewList("bravo", 1), "bravo", true)
	assert.Equal(t, "{'**********': ['**********', 1], '***********': True}", value.Repr(secrets.MaskValue(original)))
	assert.Equal(t, "{'alpha': ['bravo', 1], 'bravo': True}", value.Repr(original))
}

func TestTheMarksOfAValueTellNothingThatItDoesNot(t *testing.T) {
	const own, others = "shared-line\nown-key\n", "shared-line\nothers-key\n"
	var secrets Set
	secrets.Add(own, others, "1234", "in-a-key", "hunter2", "elsewhere")
	v := value.NewDict("in-a-key", value.NewList(own, 1234), "encoded", "a aHVudGVyMg== b", "else", "where", "part", "shared-line")
	assert.Equal(t, []string{"1234", "hunter2", "in-a-key", "shared-line", own}, secrets.Within(v))
}

func TestACommonLineOfASecretMakesNoSecretOfAnotherText(t *testing.T) {
	var secrets Set
	secrets.Add("[client]\npassword=correct-horse-battery\n", "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n")
	assert.False(t, secrets.Holds("[client]\nport=1\n-----BEGIN CERTIFICATE-----\n"))
	assert.True(t, secrets.Holds("  password=correct-horse-battery\r\n"))
}

func TestSecretsThatOverlapAreMaskedWhole(t *testing.T) {
	var secrets Set
	secrets.Add("correct-horse", "horse-battery", "ab")
	assert.Equal(t, "a **********, **********", secrets.Mask("a correct-horse-battery, ab"))
}

package builtin

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/function"
	"orch/internal/salt/hashes"
	"orch/internal/salt/value"
)

// The length of a line of MIME's base64.
const base64Line = 76

type textArg struct {
	Text string `arg:"instr,required"`
}

type hmacArgs struct {
	Text   string `arg:"string,required"`
	Secret string `arg:"shared_secret,required"`
}

func (a hmacArgs) sum() []byte {
	mac := hmac.New(sha256.New, []byte(a.Secret))
	mac.Write([]byte(a.Text))
	return mac.Sum(nil)
}

func hashFunctions() []function.Func {
	fixed := func(algorithm string) function.Func {
		return pure("hashutil."+algorithm+"_digest", "Return the "+strings.ToUpper(algorithm)+" of a text, in hex.", func(a textArg) (any, error) {
			return digest(algorithm, a.Text)
		})
	}
	return []function.Func{
		fixed("md5"), fixed("sha256"), fixed("sha512"),
		pure("hashutil.digest", "Return the hash of a text, in hex.", func(a struct {
			textArg
			Algorithm string `arg:"checksum" default:"md5"`
		}) (any, error) {
			return digest(a.Algorithm, a.Text)
		}),
		pure("hashutil.base64_b64encode", "Return a text in base64.", func(a textArg) (any, error) {
			return base64.StdEncoding.EncodeToString([]byte(a.Text)), nil
		}),
		pure("hashutil.base64_encodestring", "Return a text in base64, in lines of 76 characters.", func(a textArg) (any, error) {
			var lines strings.Builder
			for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, []byte(a.Text)), base64Line) {
				fmt.Fprintf(&lines, "%s\n", line)
			}
			return lines.String(), nil
		}),
		pure("hashutil.base64_b64decode", "Decode base64.", decodeBase64),
		pure("hashutil.base64_decodestring", "Decode base64.", decodeBase64),
		pure("hashutil.hmac_compute", "Return the HMAC-SHA256 of a text, in hex.", func(a hmacArgs) (any, error) {
			return hex.EncodeToString(a.sum()), nil
		}),
		pure("hashutil.hmac_signature", "Report whether a signature in base64 is the HMAC-SHA256 of a text.", func(a struct {
			hmacArgs
			Signature string `arg:"challenge_hmac,required"`
		}) (any, error) {
			return hmac.Equal(base64.StdEncoding.AppendEncode(nil, a.sum()), []byte(a.Signature)), nil
		}),
		pure("random.hash", "Return the hash of a value, in hex.", func(a struct {
			Text      string `arg:"value,required"`
			Algorithm string `arg:"algorithm" default:"sha512"`
		}) (any, error) {
			return digest(a.Algorithm, a.Text)
		}),
		pure("random.get_str", "Return random letters and digits.", func(a struct {
			Length int `arg:"length" default:"20" doc:"At most 4096."`
		}) (any, error) {
			if a.Length < 0 || a.Length > 4096 {
				return nil, fmt.Errorf("random.get_str: the length must be from 0 to 4096, not %d", a.Length)
			}
			var text string
			for len(text) < a.Length {
				text += rand.Text()
			}
			return text[:a.Length], nil
		}),
	}
}

func digest(algorithm, text string) (any, error) {
	sum, err := hashes.New(algorithm)
	if err != nil {
		return nil, err
	}
	sum.Write([]byte(text))
	return hex.EncodeToString(sum.Sum(nil)), nil
}

func decodeBase64(a textArg) (any, error) {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(a.Text), ""))
	if !utf8.Valid(data) {
		return value.Bytes(data), err
	}
	return string(data), err
}

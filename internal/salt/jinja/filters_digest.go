package jinja

import (
	"crypto/hmac"
	cryptorand "crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"math/rand/v2"
	"strconv"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/hashes"
	"orch/internal/salt/value"
)

func newHash(name string) hash.Hash { return must(hashes.New(name)) }

func digest(h hash.Hash, data []byte) []byte {
	h.Write(data)
	return h.Sum(nil)
}

func seedOf(text string) [32]byte { return sha256.Sum256([]byte(text)) }

func digestFilters(t table) {
	t.define("md5|sha1|sha256|sha512(instr)", func(c *call) any {
		c.spend(stepsPerCall)
		return hex.EncodeToString(digest(newHash(c.builtin.name), c.octets(0)))
	})
	signature := func(c *call) []byte {
		c.spend(stepsPerFunction)
		return digest(hmac.New(sha256.New, c.octets(1)), c.octets(0))
	}
	t.define("hmac_compute(string, shared_secret)", func(c *call) any { return hex.EncodeToString(signature(c)) })
	t.define("hmac(string, shared_secret, challenge_hmac)", func(c *call) any {
		return hmac.Equal(base64.StdEncoding.AppendEncode(nil, signature(c)), c.octets(2))
	})
	t.define("base64_encode(instr)", func(c *call) any { return base64.StdEncoding.EncodeToString(c.octets(0)) })
	t.define("base64_decode(instr)", func(c *call) any {
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(c.octets(0))), ""))
		if err != nil {
			fail("base64_decode: %w", err)
		} else if !utf8.Valid(decoded) {
			return value.Bytes(decoded)
		}
		return string(decoded)
	})
	t.define("uuid(val)", func(c *call) any {
		const saltNamespace = "\x91\x63\x3e\xbf\x1c\x86\x5e\x33\x93\x5a\x28\x06\x1f\x4b\x48\x0e"
		id := sha1.Sum(append([]byte(saltNamespace), c.octets(0)...))
		id[6], id[8] = id[6]&0x0f|0x50, id[8]&0x3f|0x80 // version 5
		return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
	})
	t.define("random_hash|rand_str(size=9999999999, hash_type=None)", func(c *call) any {
		c.fleeting()
		name := "md5"
		if c.flag(1) {
			name = c.str(1)
		}
		return hex.EncodeToString(digest(newHash(name), strconv.AppendUint(nil, rand.Uint64N(uint64(c.positive(0))+1), 10)))
	})
	t.define("random_str(size=32)", func(c *call) any {
		c.fleeting()
		c.reserveText(c.positive(0), 4)
		random := make([]byte, c.int(0))
		must(cryptorand.Read(random))
		return base64.StdEncoding.EncodeToString(random)[:len(random)]
	})
}

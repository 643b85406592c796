package postgres

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	methodMD5   = "md5"
	methodSCRAM = "scram-sha-256"
	scramPrefix = "SCRAM-SHA-256$"
)

func isHash(password string) bool {
	return strings.HasPrefix(password, scramPrefix) ||
		len(password) == 35 && strings.HasPrefix(password, "md5") && strings.Trim(password[3:], "0123456789abcdef") == ""
}

// hashOf returns what the server is to store, so that its log never has the password.
// One outside ASCII is left for the server to hash, since it must first be prepared as in RFC 4013.
func hashOf(role, password, method string) (string, error) {
	switch {
	case password == "" || isHash(password):
		return password, nil
	case method != methodSCRAM:
		return md5Hash(role, password), nil
	case strings.ContainsFunc(password, func(r rune) bool { return r > unicode.MaxASCII }):
		return password, nil
	}
	return scramHash(password, []byte(rand.Text()), 4096)
}

func md5Hash(role, password string) string {
	return fmt.Sprintf("md5%x", md5.Sum([]byte(password+role)))
}

// scramHash follows RFC 5802.
func scramHash(password string, salt []byte, rounds int) (string, error) {
	salted, err := pbkdf2.Key(sha256.New, password, salt, rounds, sha256.Size)
	key := func(name string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	stored, encode := sha256.Sum256(key("Client Key")), base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s%d:%s$%s:%s", scramPrefix, rounds, encode(salt), encode(stored[:]), encode(key("Server Key"))), err
}

// verifies reports whether hash is that of password, by method if one is given.
func verifies(hash, role, password, method string) bool {
	if password == "" || isHash(password) {
		return hash == password
	}
	parameters, isSCRAM := strings.CutPrefix(hash, scramPrefix)
	if !isSCRAM {
		return method != methodSCRAM && hash == md5Hash(role, password)
	}
	parameters, _, _ = strings.Cut(parameters, "$")
	count, encoded, _ := strings.Cut(parameters, ":")
	// A role chooses its own hash. One that cannot be read, or would take long, is replaced.
	rounds, _ := strconv.Atoi(count)
	salt, _ := base64.StdEncoding.DecodeString(encoded)
	if method == methodMD5 || rounds < 1 || rounds > 1_000_000 {
		return false
	}
	plain, _ := scramHash(password, salt, rounds)
	prepared, _ := scramHash(norm.NFKC.String(password), salt, rounds)
	return hash == plain || hash == prepared
}

// Package pemfile reads keys and certificates from PEM files and text.
package pemfile

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

const begin = "-----BEGIN "

// IsKey reports whether an entry is a private key.
func IsKey(block *pem.Block) bool { return strings.HasSuffix(block.Type, "PRIVATE KEY") }

// IsCertificate reports whether an entry is a certificate.
func IsCertificate(block *pem.Block) bool { return block.Type == "CERTIFICATE" }

// Parse is not pem.Decode, because templates fold and flatten the lines of an entry.
func Parse(text string) ([]*pem.Block, error) {
	entry := regexp.MustCompile(`(?s)` + begin + `([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)
	var blocks []*pem.Block
	for _, match := range entry.FindAllStringSubmatch(text, -1) {
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(strings.ReplaceAll(match[2], `\n`, "")), ""))
		if err != nil {
			return nil, fmt.Errorf("its %s is damaged or encrypted", match[1])
		}
		blocks = append(blocks, &pem.Block{Type: match[1], Bytes: der})
	}
	if len(blocks) == 0 || len(blocks) != strings.Count(text, begin) {
		return nil, errors.New("it is not PEM, or is cut short")
	}
	return blocks, nil
}

// Encode returns entries as PEM text.
func Encode(blocks []*pem.Block) string {
	var text strings.Builder
	for _, block := range blocks {
		text.Write(pem.EncodeToMemory(block))
	}
	return text.String()
}

// Load returns the wanted entries, at least one, of PEM text or of the file at a path.
func Load(pathOrText string, wanted func(*pem.Block) bool) ([]*pem.Block, error) {
	text := pathOrText
	if !strings.Contains(text, begin) {
		data, err := os.ReadFile(pathOrText)
		if err != nil {
			return nil, err
		}
		text = string(data)
	}
	blocks, err := Parse(text)
	if blocks = slices.DeleteFunc(blocks, func(block *pem.Block) bool { return !wanted(block) }); err == nil && len(blocks) == 0 {
		err = errors.New("it holds another kind of PEM entry")
	}
	return blocks, err
}

// LoadKey returns the first private key of PEM text or of the file at a path.
func LoadKey(pathOrText string) (crypto.Signer, error) {
	blocks, err := Load(pathOrText, IsKey)
	if err != nil {
		return nil, err
	}
	var key any
	switch der := blocks[0].Bytes; blocks[0].Type {
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(der)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(der)
	case "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(der)
	default:
		err = fmt.Errorf("its %s is not supported", blocks[0].Type)
	}
	signer, signs := key.(crypto.Signer)
	if err != nil || !signs {
		return nil, cmp.Or(err, errors.New("it cannot sign"))
	}
	return signer, nil
}

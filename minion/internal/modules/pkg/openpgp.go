package pkg

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The tags of packets, from RFC 9580.
const (
	signatureTag = 2
	publicKeyTag = 6
)

// signingKey is one primary key, with its names, subkeys and signatures.
type signingKey struct {
	// primary is the key itself, which a renewal leaves as it is.
	primary string
	packets string
	// signed is the time of its newest signature, which a renewal raises.
	signed int
}

// splitKeys returns the keys in a text, armored or binary.
func splitKeys(text string) ([]signingKey, error) {
	rest, err := dearmor(text)
	if err != nil {
		return nil, err
	}
	var keys []signingKey
	for rest != "" {
		tag, start, end := firstPacket(rest)
		if end == 0 || tag != publicKeyTag && keys == nil {
			return nil, errors.New("the key is cut short or damaged")
		}
		if tag == publicKeyTag {
			keys = append(keys, signingKey{primary: rest[start:end]})
		}
		key := &keys[len(keys)-1]
		key.packets += rest[:end]
		if tag == signatureTag {
			key.signed = max(key.signed, signatureTime(rest[start:end]))
		}
		rest = rest[end:]
	}
	return keys, nil
}

// firstPacket returns a packet's tag, and where its body lies. end is 0 if there is no whole packet.
func firstPacket(data string) (tag byte, start, end int) {
	if len(data) < 2 || data[0]&0x80 == 0 {
		return 0, 0, 0
	}
	var width, length int
	if data[0]&0x40 != 0 {
		tag = data[0] & 0x3f
		width, length = variableLength(data[1:])
	} else {
		tag, width = data[0]>>2&0x0f, 1<<(data[0]&3)
		length = bigEndian(data[1:], width)
	}
	start = 1 + width
	if length < 0 || length > len(data)-start {
		return 0, 0, 0
	}
	return tag, start, start + length
}

// variableLength reads the length of a subpacket, or of a packet in the new format. It is negative if it is cut short.
func variableLength(data string) (width, length int) {
	switch first := bigEndian(data, 1); {
	case first < 192:
		return 1, first
	case first < 255:
		return 2, bigEndian(data, 2) - 192<<8 + 192
	}
	return 5, bigEndian(data[1:], 4)
}

// bigEndian returns -1 if data is too short.
func bigEndian(data string, width int) int {
	if len(data) < width {
		return -1
	}
	number := 0
	for i := range width {
		number = number<<8 | int(data[i])
	}
	return number
}

// signatureTime returns when a signature of version 4 or 6 was made, or 0.
func signatureTime(body string) int {
	const creationTime = 2
	hashedAt, known := map[int]int{4: 6, 6: 8}[bigEndian(body, 1)]
	if !known || len(body) < hashedAt {
		return 0
	}
	for subpackets := body[hashedAt:]; ; {
		width, length := variableLength(subpackets)
		if length < 1 || length > len(subpackets)-width {
			return 0
		}
		if subpackets[width]&0x7f == creationTime {
			return bigEndian(subpackets[width+1:], 4)
		}
		subpackets = subpackets[width+length:]
	}
}

// armor returns a key as text, with the CRC-24 that rpm wants.
func (k signingKey) armor() string {
	crc := 0xb704ce
	for _, octet := range []byte(k.packets) {
		crc ^= int(octet) << 16
		for range 8 {
			if crc <<= 1; crc&(1<<24) != 0 {
				crc ^= 0x1864cfb
			}
		}
	}
	var text strings.Builder
	text.WriteString("-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n")
	for chunk := range slices.Chunk([]byte(k.packets), 48) {
		text.WriteString(base64.StdEncoding.EncodeToString(chunk) + "\n")
	}
	text.WriteString("=" + base64.StdEncoding.EncodeToString([]byte{byte(crc >> 16), byte(crc >> 8), byte(crc)}) + "\n")
	return text.String() + "-----END PGP PUBLIC KEY BLOCK-----\n"
}

func dearmor(text string) (string, error) {
	// These bytes start a public key's packet, in the old format and the new.
	if text != "" && (text[0]&^3 == 0x98 || text[0] == 0xc6) {
		return text, nil
	}
	blocks := strings.Split(text, "-----BEGIN PGP PUBLIC KEY BLOCK-----")
	if len(blocks) < 2 {
		return "", fmt.Errorf("the key is not an OpenPGP public key: it starts %.40q", text)
	}
	var packets []byte
	for _, block := range blocks[1:] {
		block, _, ended := strings.Cut(block, "-----END")
		var encoded strings.Builder
		for line := range strings.Lines(block) {
			if line = strings.TrimSpace(line); !strings.Contains(line, ":") && (len(line) != 5 || line[0] != '=') {
				encoded.WriteString(line)
			}
		}
		decoded, err := base64.StdEncoding.DecodeString(encoded.String())
		if err != nil || !ended || len(decoded) == 0 {
			return "", errors.New("the key's armor is cut short or damaged")
		}
		packets = append(packets, decoded...)
	}
	return string(packets), nil
}

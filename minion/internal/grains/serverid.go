package grains

import (
	"encoding/binary"
	"math/bits"
)

// serverID is the number that Salt gives a node of this ID, so that a database replica keeps its own. That is the
// ID's hash in Salt's Python 3.10 with no seed, which is SipHash-2-4 with a key of zeros, less all but 31 bits.
func serverID(id string) int {
	v := [4]uint64{0x736f6d6570736575, 0x646f72616e646f6d, 0x6c7967656e657261, 0x7465646279746573}
	mix := func(rounds int) {
		for range rounds {
			v[0], v[2] = v[0]+v[1], v[2]+v[3]
			v[1], v[3] = bits.RotateLeft64(v[1], 13)^v[0], bits.RotateLeft64(v[3], 16)^v[2]
			v[0], v[2] = bits.RotateLeft64(v[0], 32)+v[3], v[2]+v[1]
			v[1], v[3] = bits.RotateLeft64(v[1], 17)^v[2], bits.RotateLeft64(v[3], 21)^v[0]
			v[2] = bits.RotateLeft64(v[2], 32)
		}
	}
	padded := append([]byte(id), make([]byte, 7-len(id)%8)...)
	for padded = append(padded, byte(len(id))); len(padded) > 0; padded = padded[8:] {
		word := binary.LittleEndian.Uint64(padded)
		v[3] ^= word
		mix(2)
		v[0] ^= word
	}
	v[2] ^= 0xff
	mix(4)
	return int((v[0] ^ v[1] ^ v[2] ^ v[3]) % (1 << 31))
}

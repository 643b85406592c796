// Package pyrandom draws the numbers that Python's module random draws from a seed. Trees spread
// their cron jobs with them, and a node that moves from Salt must keep its own.
package pyrandom

import (
	"crypto/sha512"
	"encoding/binary"
	"math/bits"
	"slices"
)

// The constants are those of the Mersenne Twister MT19937, by Matsumoto and Nishimura.
const (
	size  = 624
	shift = 397
)

// Source is a seeded generator.
type Source struct {
	state [size]uint32
	next  int
}

// FromText is random.seed of a str.
func FromText(seed string) *Source {
	sum := sha512.Sum512([]byte(seed))
	return fromBytes(append([]byte(seed), sum[:]...))
}

// FromNumber is random.seed of an int.
func FromNumber(seed int) *Source {
	return fromBytes(binary.BigEndian.AppendUint64(nil, uint64(max(seed, -seed))))
}

// fromBytes takes a number of any size, with its highest byte first.
func fromBytes(number []byte) *Source {
	key := make([]uint32, (len(number)+3)/4)
	slices.Reverse(number)
	for i, b := range number {
		key[i/4] |= uint32(b) << (i % 4 * 8)
	}
	for len(key) > 1 && key[len(key)-1] == 0 {
		key = key[:len(key)-1]
	}
	s := &Source{}
	s.seed(key)
	return s
}

func (s *Source) seed(key []uint32) {
	before := func(i int) uint32 { return s.state[i-1] ^ s.state[i-1]>>30 }
	s.state[0] = 19650218
	for i := 1; i < size; i++ {
		s.state[i] = 1812433253*before(i) + uint32(i)
	}
	at := 1
	mix := func(factor, added uint32) {
		s.state[at] = (s.state[at] ^ before(at)*factor) + added
		at++
		if at == size {
			s.state[0], at = s.state[size-1], 1
		}
	}
	for i := range max(size, len(key)) {
		mix(1664525, key[i%len(key)]+uint32(i%len(key)))
	}
	for range size - 1 {
		mix(1566083941, -uint32(at))
	}
	s.state[0] = 1 << 31
}

func (s *Source) word() uint64 {
	at := s.next
	s.next = (at + 1) % size
	joined := s.state[at]&(1<<31) | s.state[s.next]&^(1<<31)
	word := s.state[(at+shift)%size] ^ joined>>1 ^ (joined&1)*0x9908b0df
	s.state[at] = word
	word ^= word >> 11
	word ^= (word << 7) & 0x9d2c5680
	word ^= (word << 15) & 0xefc60000
	return uint64(word ^ word>>18)
}

// IntN is random.randrange(n). n must be positive.
func (s *Source) IntN(n int) int {
	width := bits.Len(uint(n))
	for {
		drawn := s.word()
		if width <= 32 {
			drawn >>= 32 - width
		} else {
			drawn |= s.word() >> (64 - width) << 32
		}
		if drawn < uint64(n) {
			return int(drawn)
		}
	}
}

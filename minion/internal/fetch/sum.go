package fetch

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	lru "github.com/hashicorp/golang-lru/v2"

	"orch/internal/salt/function"
	"orch/internal/salt/hashes"
	"orch/internal/salt/tree"
	"orch/internal/salt/tree/stamp"
)

// Sum is a hash in lower-case hex, and its type, such as "sha256".
type Sum struct{ Type, Hex string }

// SumOf hashes content.
func SumOf(content io.Reader, kind string) (Sum, error) {
	hasher, err := hashes.New(kind)
	if err != nil {
		return Sum{}, err
	}
	// io.Copy's own buffer would cost more than hashing a small file does.
	_, err = io.CopyBuffer(hasher, struct{ io.Reader }{content}, make([]byte, 8<<10))
	return Sum{kind, hex.EncodeToString(hasher.Sum(nil))}, err
}

// SumOfFile hashes a file on the node.
func SumOfFile(name, kind string) (Sum, error) {
	file, err := os.Open(name)
	if err != nil {
		return Sum{}, err
	}
	defer file.Close()
	return SumOf(file, kind)
}

// ParseSum reads HEX, TYPE=HEX or TYPE:HEX.
func ParseSum(text string) (Sum, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	stated, digits := "", text
	if at := strings.IndexAny(text, "=:"); at >= 0 {
		stated, digits = text[:at], text[at+1:]
	}
	kind := map[int]string{32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}[len(digits)]
	_, err := hex.DecodeString(digits)
	return Sum{kind, digits}, err == nil && kind != "" && cmp.Or(stated, kind) == kind
}

// Sum returns the hash of the content that Open would give, without fetching it where that can be helped.
func (f *File) Sum(ctx context.Context) (Sum, error) {
	if wanted, err := f.wantedSum(ctx); err != nil {
		return Sum{}, err
	} else if wanted != nil {
		return *wanted, nil
	}
	if f.remote == nil {
		return f.hash("sha256")
	}
	content, err := f.Open(ctx)
	if err != nil {
		return Sum{}, err
	}
	defer content.Close()
	return SumOf(content, "sha256")
}

// SameAs reports whether the file at name has the content that Open would give.
func (f *File) SameAs(ctx context.Context, name string) (bool, error) {
	wanted, err := f.Sum(ctx)
	if err != nil {
		return false, err
	}
	got, err := recallSum(f.env.Sums, name, wanted.Type)
	return got == wanted, err
}

// large is the size from which a file's hash is remembered.
const large = 1 << 20

// WrittenTo says that the content is now at name. A large file is then hashed while it is
// still in memory and other states run, so that the next job need not wait for that.
func (f *File) WrittenTo(name string) {
	if info, err := os.Stat(name); err != nil || info.Size() < large || f.env.Sums == nil {
		return
	}
	sums, kind := f.env.Sums, "sha256"
	if f.wanted != nil {
		kind = f.wanted.Type
	}
	time.AfterFunc(2*stamp.Settling, func() { _, _ = recallSum(sums, name, kind) }) // The next job finds any fault itself.
}

// recallSum is SumOfFile, but does not read a large file again until it has changed.
func recallSum(sums *lru.Cache[function.SumKey, string], name, kind string) (Sum, error) {
	file, err := tree.OpenOnDisk(name)
	if err != nil {
		return Sum{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Sum{}, err
	}
	now, settled := stamp.Of(info)
	if !settled || info.Size() < large || sums == nil {
		return SumOf(file, kind)
	}
	key := function.SumKey{File: now, Kind: kind}
	if digits, known := sums.Get(key); known {
		return Sum{kind, digits}, nil
	}
	sum, err := SumOf(file, kind)
	if err == nil {
		sums.Add(key, sum.Hex)
	}
	return sum, err
}

func (f *File) hash(kind string) (Sum, error) {
	if tree, knows := f.env.Files.(function.Hasher); knows && f.inTree != "" && kind == "sha256" {
		digits, err := tree.Hash(f.inTree)
		return Sum{kind, digits}, f.explain(err)
	}
	content, err := f.openNearby()
	if err != nil {
		return Sum{}, err
	}
	defer content.Close()
	return SumOf(content, kind)
}

func (f *File) compare(got Sum, wanted *Sum) error {
	if wanted != nil && got != *wanted {
		return fmt.Errorf("%s has the %s hash %s, but source_hash says %s", f, got.Type, got.Hex, wanted.Hex)
	}
	return nil
}

// wantedSum returns the hash that the content must have, or nil if any will do.
func (f *File) wantedSum(ctx context.Context) (*Sum, error) {
	stated := f.request.Hash
	switch {
	case f.wanted != nil || f.request.SkipVerify:
		return f.wanted, nil
	case stated == "" && f.remote != nil && !f.request.UseETag:
		return nil, fmt.Errorf("%s cannot be verified; give its source_hash, or set skip_verify", f)
	case stated == "":
		return nil, nil
	}
	sum, valid := ParseSum(stated)
	if !valid {
		if !strings.Contains(stated, "/") {
			return nil, fmt.Errorf("source_hash %.140q is neither a hash such as sha256=HEX nor the location of a file of hashes", stated)
		}
		request := Unverified(stated)
		request.VerifyTLS = f.request.VerifyTLS
		listing, err := Text(ctx, f.env, request)
		if err != nil {
			return nil, fmt.Errorf("source_hash: %w", err)
		}
		name := cmp.Or(f.request.HashName, f.Base())
		if sum, valid = findSum(listing, name); !valid && f.request.Destination != "" {
			sum, valid = findSum(listing, path.Base(f.request.Destination))
		}
		if !valid {
			return nil, fmt.Errorf("the file that source_hash names has no hash for %s; set source_hash_name", name)
		}
	}
	f.wanted = &sum
	return f.wanted, nil
}

// findSum returns the hash on the line that mentions name, or else the listing's only hash.
func findSum(listing, name string) (Sum, bool) {
	var others []Sum
	for line := range strings.Lines(listing) {
		words := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("*()\ufeff", r) })
		for _, word := range words {
			sum, valid := ParseSum(strings.TrimPrefix(word, "="))
			if !valid {
				continue
			}
			if slices.ContainsFunc(words, func(w string) bool { return w == name || path.Base(w) == name }) {
				return sum, true
			}
			others = append(others, sum)
		}
	}
	if len(others) != 1 {
		return Sum{}, false
	}
	return others[0], true
}

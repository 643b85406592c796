package fetch

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// stallTimeout is how long a server may stay silent. A download as a whole has no limit.
const stallTimeout = time.Minute

// editionSuffix names the file, beside a download, that holds its edition.
const editionSuffix = ".edition"

// Client returns an HTTP client that gives up on a silent server and leaves no connection behind.
func Client(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		TLSClientConfig:   config,
		DisableKeepAlives: true,
		// Some servers label a .tar.gz as encoded, and unpacking it would change its hash.
		DisableCompression: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: stallTimeout}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn}, nil
		},
	}}
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Read(data []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(data)
}

func (f *File) ask(ctx context.Context, method string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, f.location, nil)
	if err != nil {
		return nil, err
	}
	response, err := Client(&tls.Config{InsecureSkipVerify: isOff(f.request.VerifyTLS)}).Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s: the server says %s", f, response.Status), response.Body.Close())
	}
	return response, nil
}

func isOff(option *bool) bool { return option != nil && !*option }

func (f *File) existsRemotely(ctx context.Context) bool {
	response, err := f.ask(ctx, http.MethodHead)
	return err == nil && response.Body.Close() == nil
}

// view is one reading of a download that is not kept.
type view struct{ *io.SectionReader }

func (view) Close() error { return nil }

func (f *File) openRemote(ctx context.Context, wanted *Sum) (io.ReadCloser, error) {
	if f.env.Node == nil {
		return nil, fmt.Errorf("%s can only be downloaded on a node", f)
	}
	cached := f.cachePath()
	keep := !isOff(f.request.KeepSource)
	if f.downloaded == nil && !f.current && (!keep || !holds(cached, wanted)) {
		if err := f.download(ctx, cached, wanted, keep); err != nil {
			return nil, err
		}
		f.current = keep && wanted == nil
	}
	if keep {
		return os.Open(cached)
	}
	size, err := f.downloaded.Seek(0, io.SeekEnd)
	return view{io.NewSectionReader(f.downloaded, 0, size)}, err
}

// cachePath depends on the URL alone, so a new version replaces the old one.
func (f *File) cachePath() string {
	return filepath.Join(f.env.Node.CacheDir(), "downloads", fmt.Sprintf("%x", sha256.Sum256([]byte(f.location))))
}

// NeedsDownload reports whether [File.Open] would ask a server for the content.
func (f *File) NeedsDownload(ctx context.Context) (bool, error) {
	wanted, err := f.wantedSum(ctx)
	return f.remote != nil && !holds(f.cachePath(), wanted), err
}

// CachedSum returns the SHA-256 of the download that the cache has, or "".
func (f *File) CachedSum() string {
	sum, _ := SumOfFile(f.cachePath(), "sha256") // One that cannot be read is downloaded again.
	return sum.Hex
}

// holds is false without a hash, since only the server can then say whether a copy is current.
func holds(cached string, wanted *Sum) bool {
	if wanted == nil {
		return false
	}
	got, err := SumOfFile(cached, wanted.Type)
	return err == nil && got == *wanted
}

// edition returns what tells one version of a large file from the next, or "". Servers go by
// the second of the last change, so a small file is better read again, unless the state trusts its ETag.
func (f *File) edition(response *http.Response) string {
	const large = 1 << 20
	marks := response.Header.Get("ETag") + response.Header.Get("Last-Modified")
	trusted := f.request.UseETag && response.Header.Get("ETag") != ""
	if marks == "" || response.ContentLength < large && !trusted {
		return ""
	}
	return fmt.Sprintln(response.ContentLength, marks)
}

func isEdition(cached, wanted string) bool {
	kept, _ := os.ReadFile(cached + editionSuffix) // Without it the file is downloaded again.
	_, err := os.Stat(cached)
	return err == nil && wanted != "" && string(kept) == wanted
}

func (f *File) download(ctx context.Context, cached string, wanted *Sum, keep bool) error {
	response, err := f.ask(ctx, http.MethodGet)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if keep && wanted == nil && isEdition(cached, f.edition(response)) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(cached), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(cached), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	kind := "sha256"
	if wanted != nil {
		kind = wanted.Type
	}
	got, err := SumOf(io.TeeReader(response.Body, draft), kind)
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w", f, err), draft.Close())
	}
	if err := f.compare(got, wanted); err != nil {
		return errors.Join(err, draft.Close())
	}
	if !keep {
		f.downloaded = draft
		return nil
	}
	if err := errors.Join(draft.Sync(), draft.Close(), os.RemoveAll(cached+editionSuffix)); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), cached); err != nil || f.edition(response) == "" {
		return err
	}
	return os.WriteFile(cached+editionSuffix, []byte(f.edition(response)), 0o600)
}

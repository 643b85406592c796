package x509

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/minion/internal/state"
)

const begin = "-----BEGIN "

type pemArgs struct {
	placement
	Text string `arg:"text,required" doc:"One or more PEM entries. Their line breaks may be missing."`
}

func pemManaged(ctx context.Context, env *function.Env, args pemArgs) (state.Change, error) {
	blocks, err := parsePEM(args.Text)
	if err != nil {
		return state.Change{}, fmt.Errorf("text: %w", err)
	}
	if slices.ContainsFunc(blocks, isKey) {
		args.placement = args.private()
	}
	return args.keep(ctx, env, encodePEM(blocks))
}

func isKey(block *pem.Block) bool         { return strings.HasSuffix(block.Type, "PRIVATE KEY") }
func isCertificate(block *pem.Block) bool { return block.Type == "CERTIFICATE" }

// parsePEM is not pem.Decode, because templates fold and flatten the lines of an entry.
func parsePEM(text string) ([]*pem.Block, error) {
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

func encodePEM(blocks []*pem.Block) string {
	var text strings.Builder
	for _, block := range blocks {
		text.Write(pem.EncodeToMemory(block))
	}
	return text.String()
}

// load returns the wanted entries, at least one, of PEM text or of the file at a path.
func load(pathOrText string, wanted func(*pem.Block) bool) ([]*pem.Block, error) {
	text := pathOrText
	if !strings.Contains(text, begin) {
		data, err := os.ReadFile(pathOrText)
		if err != nil {
			return nil, err
		}
		text = string(data)
	}
	blocks, err := parsePEM(text)
	if blocks = slices.DeleteFunc(blocks, func(block *pem.Block) bool { return !wanted(block) }); err == nil && len(blocks) == 0 {
		err = errors.New("it holds another kind of PEM entry")
	}
	return blocks, err
}

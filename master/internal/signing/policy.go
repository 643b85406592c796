package signing

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"

	"orch/internal/daemon/certificate"
	"orch/internal/salt/function/args"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/proto"
)

// placeholder stands for the asking node's ID in a policy's names.
const placeholder = "{id}"

// policy says which nodes may have which certificates.
type policy struct {
	Nodes     string   `arg:"nodes,required"`
	Names     []string `arg:"names"`
	Addresses []string `arg:"addresses"`
	Usages    []string `arg:"usages" default:"[\"serverAuth\"]"`
	Days      int      `arg:"days" default:"90"`

	nodes   *target.Expr
	subnets []netip.Prefix
}

// policies reads the file, which need not exist.
func (c Config) policies() (map[string]policy, error) {
	data, err := os.ReadFile(c.PolicyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	document, err := saltyaml.Load(source.Text(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.PolicyFile, err)
	}
	described, isDict := document.(*value.Dict)
	if !isDict && document != nil {
		return nil, fmt.Errorf("%s: want a mapping of names to policies", c.PolicyFile)
	}
	policies := map[string]policy{}
	for name, settings := range described.All() {
		if policies[value.Str(name)], err = c.parse(settings); err != nil {
			return nil, fmt.Errorf("%s: the policy %s: %w", c.PolicyFile, value.Str(name), err)
		}
	}
	return policies, nil
}

func (c Config) parse(described any) (p policy, err error) {
	params := args.Params[policy]()
	settings, isDict := described.(*value.Dict)
	if !isDict {
		return p, errors.New("want a mapping with nodes and names")
	} else if unknown := args.Unknown(params, settings); len(unknown) > 0 {
		return p, fmt.Errorf("there is no setting %q%s", unknown[0], suggest.Hint(unknown[0], args.Names(params)))
	}
	if p, err = args.Bind[policy](params, nil, settings); err != nil {
		return p, err
	}
	if p.nodes, err = c.parseNodes(p.Nodes); err != nil {
		return p, fmt.Errorf("nodes: %w", err)
	}
	for _, name := range p.Names {
		if !isName(strings.ReplaceAll(name, placeholder, "id")) {
			return p, fmt.Errorf("names: %q is not like www.example.org, '*.example.org' or '%s.example.org'", name, placeholder)
		}
	}
	for _, text := range p.Addresses {
		subnet, err := netip.ParsePrefix(text)
		if err != nil {
			return p, fmt.Errorf("addresses: %q is not like 10.0.0.0/24 or 10.0.0.5/32", text)
		}
		p.subnets = append(p.subnets, subnet)
	}
	// A certificate that names no usage is good for all.
	if _, err := certificate.Usages(p.Usages); err != nil || len(p.Usages) == 0 {
		return p, fmt.Errorf("usages: %w", cmp.Or(err, errors.New("give at least one")))
	} else if p.Days < 1 || p.Days > certificate.MaxDays {
		return p, fmt.Errorf("days must be from 1 to %d", certificate.MaxDays)
	}
	return p, nil
}

// parseNodes refuses a target that a node could talk its way into.
func (c Config) parseNodes(expression string) (*target.Expr, error) {
	nodes, err := target.Parse(expression, c.Groups)
	if err != nil {
		return nil, err
	} else if nodes.UsesPillar() {
		return nil, errors.New("it cannot match on pillar; use a role or an ID")
	}
	trusted := append([]string{"id", "roles", "cluster"}, c.Harmless...)
	for _, grain := range nodes.GrainKeys() {
		if !slices.Contains(trusted, grain) {
			return nil, fmt.Errorf("a node can set its own grain %q; use a role or an ID", grain)
		}
	}
	return nodes, nil
}

// isName reports whether text is a DNS name, whose first label may be a star.
func isName(text string) bool {
	foreign := func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_", r)
	}
	return len(text) <= 253 && !slices.ContainsFunc(strings.Split(strings.TrimPrefix(text, "*."), "."), func(label string) bool {
		return label == "" || len(label) > 63 || strings.ContainsFunc(label, foreign)
	})
}

// allowsName reports whether the node with an ID may have a name. No name with the placeholder fits the ID "".
func (p policy) allowsName(id, name string) bool {
	_, parent, _ := strings.Cut(name, ".")
	return isName(name) && slices.ContainsFunc(p.Names, func(allowed string) bool {
		if id == "" && strings.Contains(allowed, placeholder) {
			return false
		}
		allowed = strings.ReplaceAll(allowed, placeholder, id)
		return strings.EqualFold(allowed, name) || strings.EqualFold(allowed, "*."+parent)
	})
}

func (p policy) allowsAddress(text string) bool {
	address, _ := netip.ParseAddr(text)
	// A certificate holds ::ffff:10.0.0.5 as 10.0.0.5.
	return address.Zone() == "" && slices.ContainsFunc(p.subnets, func(subnet netip.Prefix) bool { return subnet.Contains(address.Unmap()) })
}

// check returns the first thing in a request that the node may not have.
func (p policy) check(id string, request *proto.SignRequest) error {
	names := request.DnsNames
	if request.CommonName != "" {
		names = append([]string{request.CommonName}, names...)
	}
	for _, name := range names {
		if !p.allowsName(id, name) {
			return fmt.Errorf("the name %.255q", name)
		}
	}
	for _, address := range request.IpAddresses {
		if !p.allowsAddress(address) {
			return fmt.Errorf("the address %.60q", address)
		}
	}
	for _, usage := range request.Usages {
		if !slices.Contains(p.Usages, usage) {
			return fmt.Errorf("the usage %.40q", usage)
		}
	}
	if request.Days < 0 || request.Days > int64(p.Days) {
		return fmt.Errorf("%d days; the most is %d", request.Days, p.Days)
	}
	return nil
}

package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/glob"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

// Anyone who can reach the master can ask under any ID. So a glob accepts only keys that the operator has been shown.

const defaultCluster = "default"

type acceptFlags struct {
	claimed bool
	seen    string
}

func newAcceptCommand(c *ctl) *cobra.Command {
	var flags acceptFlags
	command := newAssignCommand("accept ID|GLOB", "Let nodes in, with the roles and cluster that the flags name", func(ctx context.Context, assignment *proto.Assignment) error {
		if glob.IsPattern(assignment.Id) || flags != (acceptFlags{}) {
			return c.acceptMatching(ctx, assignment, flags)
		}
		return c.assignWith(calls.KeysAccept)(ctx, assignment)
	})
	explain(command, `If a node claims roles or a cluster, the flags must grant or deny them; --role '' grants none.
With a glob, it lists the waiting keys that match and asks before it accepts them.
On a node that is accepted already, it vouches for the node's ID and forgets its clones.`)
	command.Example = `  orchctl keys accept w1 --role pool
  orchctl keys accept 'web*' --claimed`
	command.Flags().BoolVar(&flags.claimed, "claimed", false, "grant each node the roles and cluster that it claims, once you have seen them")
	command.Flags().StringVar(&flags.seen, "seen", "", "in place of asking: the `digest` that this command printed under the keys")
	command.MarkFlagsMutuallyExclusive("claimed", "role")
	command.MarkFlagsMutuallyExclusive("claimed", "cluster")
	return command
}

func (c *ctl) acceptMatching(ctx context.Context, wanted *proto.Assignment, flags acceptFlags) error {
	if err := c.needNewMaster(ctx, "accepting keys by a glob"); err != nil {
		return err
	}
	list, err := calls.KeysList.Ask(ctx, c.call, &proto.Empty{})
	if err != nil {
		return err
	}
	keys := slices.DeleteFunc(list.Keys, func(key *proto.Key) bool {
		return key.State != proto.KeyState_KEY_STATE_WAITING || !glob.Match(wanted.Id, key.Id)
	})
	if len(keys) == 0 {
		return fmt.Errorf("no key that waits matches %q; `orchctl keys list` shows them", wanted.Id)
	}
	shown := describeClaims(keys)
	digest := fmt.Sprintf("%.10x", sha256.Sum256([]byte(shown)))
	if flags.seen != digest {
		c.note("%s", shown)
	}
	if !flags.claimed && slices.ContainsFunc(keys, func(key *proto.Key) bool { return claimsMore(key, wanted) }) {
		return errors.New("nodes claim roles or a cluster that no flag names; grant what each claims with --claimed, or give --role and --cluster (--role '' is none)")
	}
	switch {
	case flags.seen == digest:
	case flags.seen != "":
		return fmt.Errorf("these are not the keys that you saw, so none is accepted; if they are right, give --seen %s", digest)
	case !term.IsTerminal(int(os.Stdin.Fd())):
		return fmt.Errorf("none is accepted yet; if these keys are right, run this again with --seen %s", digest)
	case !c.agrees(ctx):
		c.note("No key was accepted.")
		return exitRefused
	}
	return c.acceptEach(ctx, keys, wanted, flags.claimed)
}

// describeClaims is no table, whose cells would cut a long list of roles short.
func describeClaims(keys []*proto.Key) string {
	var lines []string
	for _, key := range keys {
		lines = append(lines, fmt.Sprintf("%s  %s  claims the roles %q in the cluster %s", key.PublicKey, key.Id, key.Roles, key.Cluster))
	}
	return strings.Join(lines, "\n")
}

func claimsMore(key *proto.Key, wanted *proto.Assignment) bool {
	return len(key.Roles) > 0 && !wanted.SetRoles || key.Cluster != defaultCluster && wanted.Cluster == ""
}

// acceptEach goes on past a key that is refused, and names it.
func (c *ctl) acceptEach(ctx context.Context, keys []*proto.Key, wanted *proto.Assignment, claimed bool) error {
	accepted := value.NewList()
	for _, key := range keys {
		assignment := protobuf.CloneOf(wanted)
		assignment.Id, assignment.PublicKey = key.Id, key.PublicKey
		if claimed {
			assignment.SetRoles, assignment.Roles, assignment.Cluster = true, key.Roles, key.Cluster
		}
		granted, err := calls.KeysAccept.Ask(ctx, c.call, assignment)
		if wire.IsRefusal(err) {
			c.note("%s is not accepted: %v", key.Id, err)
			continue
		} else if err != nil {
			return err
		}
		accepted.Append(document.Key(granted))
		if c.forPeople() {
			c.say("%s", describeAssignment(granted))
		}
	}
	if len(accepted.Items) == 0 {
		return exitRefused
	}
	if err := c.result(accepted, "%d of %d accepted.", len(accepted.Items), len(keys)); err != nil || len(accepted.Items) == len(keys) {
		return err
	}
	return exitFailed
}

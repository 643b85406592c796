package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/view/display"
	"orch/internal/view/document"
	"orch/internal/view/progress"
	"orch/proto"
)

func newReviewsCommand(c *ctl) *cobra.Command {
	request := &proto.ReviewListRequest{}
	list := leaf("list", "List the latest reviews", 0, 0, func(ctx context.Context, _ []string) error {
		reviews, err := calls.ReviewsList.Ask(ctx, c.call, request)
		if err != nil {
			return err
		}
		return listing(&c.output, reviews.Reviews, document.ReviewSummary, "REVIEW STARTED OPERATOR TEST NODES STATUS APPROVERS", func(r *proto.Review) []any {
			return []any{r.Id, localTime(r.CreatedMs), r.Operator, testOf(r), int(r.NodeCount), r.Status.Word(), r.Approvers()}
		})
	})
	list.Flags().Uint32Var(&request.Limit, "last", 50, "how many of the latest to list")
	show := leaf("show ID", "Show what a review would change, and its status", 1, 1, func(ctx context.Context, words []string) error {
		return c.showReview(ctx, words[0])
	})
	approve := leaf("approve ID", "Approve another operator's review", 1, 1, func(ctx context.Context, words []string) error {
		approved, err := calls.ReviewsApprove.Ask(ctx, c.call, &proto.Name{Name: words[0]})
		if err != nil {
			return err
		}
		return c.result(document.ReviewSummary(approved), "%s", standingOf(approved))
	})
	return group("reviews", "See and approve the tests that can be applied", list, show, approve)
}

func (c *ctl) showReview(ctx context.Context, id string) error {
	page, groups, err := client.ReadReview(ctx, c.call, id)
	if err != nil {
		return err
	}
	r := page.Review
	if !c.forPeople() {
		return c.document(document.Review(page, groups))
	}
	c.say("%s tested %s at %s.", r.Operator, testOf(r), localTime(r.CreatedMs))
	if len(page.Overrides) > 0 {
		c.say("It was given the pillar %s.", strings.Join(page.Overrides, ", "))
	}
	if page.Run != nil {
		progress.WritePreview(c.stdout, page.Run.Preview)
		progress.WriteReport(c.stdout, page.Run, c.color)
	}
	display.Groups(c.stdout, groups, r.Nodes, display.Options{Color: c.color})
	if page.Run == nil && r.Kept && r.Status != proto.Review_TESTING {
		display.Unchanged(c.stdout, groups, r.Nodes)
	}
	c.say("%s", standingOf(r))
	return nil
}

func testOf(r *proto.Review) string {
	test := strings.TrimSpace(cmp.Or(strings.TrimPrefix(r.Plan, "orch."), r.Function) + " " + r.Arguments)
	if r.Target != "" {
		test += " on " + r.Target
	}
	return test
}

func standingOf(r *proto.Review) string {
	text := "Review " + r.Id
	if len(r.Approvals) > 0 {
		text += ", approved by " + strings.Join(r.Approvers(), " and ") + ","
	}
	switch r.Status {
	case proto.Review_TESTING:
		return text + " is still being tested."
	case proto.Review_APPLIED:
		return fmt.Sprintf("%s was applied by %s, as %s.", text, r.AppliedBy, r.Applied)
	case proto.Review_FAILED:
		return fmt.Sprintf("%s cannot be applied: %s.", text, r.Fault)
	case proto.Review_EXPIRED:
		return text + " has expired."
	}
	return fmt.Sprintf("%s can be applied until %s: %s", text, localTime(r.ExpiresMs), r.ApplyCommand())
}

// addReviewed gives a command --reviewed, which takes the place of its words and of all its flags but those that say how to go about it.
func addReviewed(command *cobra.Command, id *string, how ...string) {
	command.Flags().StringVar(id, "reviewed", "", "do just what the --test with this `ID` showed, with its tree, pillar and nodes")
	checkWords := command.Args
	command.Args = func(command *cobra.Command, words []string) error {
		if !command.Flags().Changed("reviewed") {
			return checkWords(command, words)
		} else if strings.TrimSpace(*id) == "" {
			return errors.New("--reviewed is empty; give it the ID that --test printed")
		}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && flag.Name != "reviewed" && !slices.Contains(how, flag.Name) {
				words = append(words, "--"+flag.Name)
			}
		})
		if len(words) > 0 {
			return fmt.Errorf("--reviewed does what was tested, so leave out %s", strings.Join(words, " "))
		}
		return nil
	}
}

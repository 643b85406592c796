package replace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"orch/internal/kubernetes/planning"
	"orch/internal/plan"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/proto"
)

const (
	// Each look is a job, and a call to the operator's cloud.
	listInterval = 5 * time.Second
	// A machine that was slow may still enrol after the step has given up, for a resume to find.
	shortestTokenLife = time.Hour
)

// slotOf returns the slot whose old or new machine the step is about.
func slotOf(env *step.Env) (*proto.Slot, error) {
	if slot := env.Run.GetPreview().GetReplacement().SlotOf(env.Node); slot != nil {
		return slot, nil
	}
	return nil, errors.New("the run does not replace it; begin the run's plan with an orch.select that says due: replace")
}

// at returns the machine that list reports in a slot's place, or nil.
func (c cloud) at(ctx context.Context, slot *proto.Slot) (*machine, error) {
	listed, err := c.list(ctx)
	if i := slices.IndexFunc(listed, func(m machine) bool { return m.place == placeOf(slot) }); i >= 0 {
		return &listed[i], nil
	}
	return nil, err
}

// look returns the step's slot, the cloud, and the machine that is in the slot's place now, if any.
func look(ctx context.Context, env *step.Env) (slot *proto.Slot, c cloud, found *machine, err error) {
	if slot, err = slotOf(env); err == nil {
		c, err = openCloud(env)
	}
	if err == nil {
		found, err = c.at(ctx, slot)
	}
	return slot, c, found, err
}

// Delete is the step machine.delete. It deletes an old machine with the operator's command.
type Delete struct {
	plan.OnMaster
	plan.Target
	Timeout time.Duration `arg:"timeout" default:"20m"`
}

// Conduct implements step.Operation.
func (args *Delete) Conduct() plan.Conduct {
	return plan.Conduct{Timeout: args.Timeout, Disruption: "delete the machine of", Deletes: true}
}

// Do implements step.Operation.
func (*Delete) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	slot, c, found, err := look(ctx, env)
	if err != nil {
		return step.Result{}, err
	}
	result := step.Result{Comment: "its machine is gone already"}
	if found != nil && found.name == slot.Old {
		if err := c.delete(ctx, slot, found); err != nil {
			return step.Result{}, err
		}
		result = step.Changed("deleted the machine %s", slot.Old)
	}
	// Having lost its key, its minion has asked to enrol again. Only a key that was never accepted has no enrolment.
	_, err = env.DeleteKey(slot.Old, "")
	return result, err
}

// delete returns once list no longer reports the slot's old machine.
func (c cloud) delete(ctx context.Context, slot *proto.Slot, old *machine) error {
	if _, err := c.run(ctx, "delete", c.Delete, old.variables()); err != nil {
		return err
	}
	for {
		if found, err := c.at(ctx, slot); err != nil && ctx.Err() == nil {
			return err
		} else if err == nil && (found == nil || found.name != slot.Old) {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the command delete succeeded, but list still reports %s", slot.Old)
		case <-time.After(listInterval):
		}
	}
}

// Create is the step machine.create. It ends when the new machine's minion has connected.
type Create struct {
	plan.OnMaster
	plan.Target
	Timeout time.Duration `arg:"timeout" default:"20m"`
}

// Conduct implements step.Operation.
func (args *Create) Conduct() plan.Conduct {
	return plan.Conduct{Timeout: args.Timeout, Disruption: "create a machine for"}
}

// Do implements step.Operation.
func (args *Create) Do(ctx context.Context, env *step.Env) (result step.Result, err error) {
	slot, c, found, err := look(ctx, env)
	switch {
	case err != nil:
	case found == nil:
		if err = c.create(ctx, slot, max(args.Timeout, shortestTokenLife)); err == nil {
			result = step.Changed("created the machine %s", slot.Name)
		}
	case found.name != slot.Name:
		err = fmt.Errorf("the command list reports %s where %s was to be created; abort this run and start another", found.name, slot.Name)
	}
	if err != nil {
		return result, err
	}
	return result, env.Await(ctx, func() (string, error) {
		if node, err := client.Of(env).Minion(slot.Name); err == nil && node.Connected && node.Grains.Has("os") {
			return "", nil
		}
		return "no minion with the ID " + slot.Name + " has connected; if none will, delete that machine and start a new run", nil
	})
}

func (c cloud) create(ctx context.Context, slot *proto.Slot, tokenLife time.Duration) error {
	if err := amendHandover(ctx, c.env, slot, func(*handover) {}); err != nil {
		return err
	}
	secret := rand.Text()
	created, err := c.env.Fleet.CreateToken(&proto.TokenCreateRequest{
		Secret: secret, Roles: slot.Roles, Cluster: c.env.Cluster, Node: slot.Name, MaxUses: 1, TtlMs: tokenLife.Milliseconds(),
	})
	if err != nil {
		return err
	}
	variables := machine{placeOf(slot), slot.Name, c.env.Run.Preview.Release}.variables()
	variables.Set("MACHINE_TOKEN", created.Token)
	c.env.Say("creating %s", slot.Name)
	_, err = c.run(ctx, "create", c.Create, variables, created.Token, secret)
	return err
}

// SetVersion is the step kube.set_version. It sets the version at which kubeadm joins new control-plane nodes.
type SetVersion struct {
	plan.OnMaster
	Version planning.Version `arg:"version,required"`
}

// Do implements step.Operation.
func (args *SetVersion) Do(ctx context.Context, env *step.Env) (result step.Result, err error) {
	const name, key = "kubeadm-config", "ClusterConfiguration"
	configMaps, line := client.Of(env).Typed.CoreV1().ConfigMaps(metav1.NamespaceSystem), regexp.MustCompile(`(?m)^kubernetesVersion: .*$`)
	wanted := "kubernetesVersion: v" + string(args.Version)
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		found, err := configMaps.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		switch line.FindString(found.Data[key]) {
		case wanted:
			return nil
		case "":
			return fmt.Errorf("the ConfigMap kube-system/%s has no kubernetesVersion", name)
		}
		found.Data[key] = line.ReplaceAllLiteralString(found.Data[key], wanted)
		if _, err = configMaps.Update(ctx, found, metav1.UpdateOptions{FieldManager: client.Manager}); err == nil {
			result = step.Changed("new control-plane nodes get Kubernetes %s", args.Version)
		}
		return err
	})
	return result, err
}

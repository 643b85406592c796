package web

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

type object = map[string]any

// specification is openapi.yaml.
type specification struct {
	t    *testing.T
	root object
}

func readSpecification(t *testing.T) specification {
	text, err := files.ReadFile("openapi.yaml")
	require.NoError(t, err)
	s := specification{t: t}
	require.NoError(t, yaml.Unmarshal(text, &s.root))
	return s
}

// at follows keys and references. It returns nil where there is no such key.
func (s specification) at(v any, keys ...string) object {
	found, _ := v.(object)
	if reference, refers := found["$ref"].(string); refers {
		found = s.at(s.root, strings.Split(reference, "/")[1:]...)
		require.NotNil(s.t, found, reference)
	}
	if len(keys) == 0 {
		return found
	}
	return s.at(found[keys[0]], keys[1:]...)
}

func TestOpenAPIHasTheRoutesAndTheirParameters(t *testing.T) {
	s := readSpecification(t)
	served, described := map[string][]string{}, map[string][]string{}
	for path, methods := range routes() {
		for method, route := range methods {
			served[method+" "+strings.NewReplacer("{$}", "", "...", "").Replace(path)] = slices.Sorted(slices.Values(args.Names(route.params)))
		}
	}
	for path, methods := range s.at(s.root, "paths") {
		for method, operation := range s.at(methods) {
			if method == "parameters" {
				continue
			}
			names := slices.Collect(maps.Keys(s.at(operation, "requestBody", "content", "application/json", "schema", "properties")))
			parameters, _ := s.at(operation)["parameters"].([]any)
			for _, parameter := range parameters {
				if parameter := s.at(parameter); parameter["in"] == "query" {
					names = append(names, fmt.Sprint(parameter["name"]))
				}
			}
			for _, response := range s.at(operation, "responses") {
				assert.NotEmpty(t, s.at(response)["description"], "%s %s", method, path)
			}
			described[strings.ToUpper(method)+" "+path] = slices.Sorted(slices.Values(names))
		}
	}
	assert.Equal(t, served, described)
}

// describes fails the test for a key that the schema lacks, and for one that it requires in vain.
func (s specification) describes(schema object, v any, place string) {
	if items, isList := value.Items(v); isList && schema["items"] != nil {
		for _, item := range items {
			s.describes(s.at(schema, "items"), item, place+"[]")
		}
	}
	dict, _ := v.(*value.Dict)
	required, _ := schema["required"].([]any)
	assert.Subset(s.t, dict.Keys(), required, place)
	for key, member := range dict.All() {
		if inner := s.at(schema, "additionalProperties"); inner != nil {
			s.describes(inner, member, place+".*")
		} else if schema["properties"] != nil && assert.Contains(s.t, s.at(schema, "properties"), key, place) {
			s.describes(s.at(schema, "properties", value.Str(key)), member, place+"."+value.Str(key))
		}
	}
}

func TestOpenAPIDescribesTheDocuments(t *testing.T) {
	s := readSpecification(t)
	returned, err := wire.Encode("x")
	require.NoError(t, err)
	some := []string{"x"}
	job := &proto.Job{Id: "J", Arguments: "x", Operator: "x", Run: "R"}
	outcome := document.Outcome(&proto.Outcome{Return: []byte{0}, Comment: "x", Reason: "x", Late: &proto.Outcome{}})
	run := &proto.RunView{
		Summary: &proto.RunSummary{EndedMs: 1, Test: true, Release: "x", Limit: "x", Operator: "x"}, Reason: "x", Next: "x", Skipped: some,
		Preview: &proto.RunPreview{Migrations: some, Kubernetes: &proto.KubernetesPreview{},
			Warnings: some, Disruptions: []*proto.Disruption{{IfNeeded: true, Deletes: true}}},
		Steps: []*proto.StepView{{Comment: "x", StartedMs: 1, EndedMs: 1, Return: returned,
			Nodes: []*proto.StepNode{{Step: "x", Comment: "x", Changes: some, Job: "J", Return: returned}}}},
	}
	for schema, documents := range map[string][]*value.Dict{
		"Node":     {document.Node(&proto.NodeInfo{Key: &proto.Key{Hold: &proto.Hold{}}})},
		"Holding":  {document.Hold("w1", &proto.HoldResponse{Hold: &proto.Hold{}, Running: some, Ended: &proto.Hold{}})},
		"Operator": {document.Operator(&proto.Operator{Rules: []*proto.Rule{{}}, FullName: "x", Groups: some})},
		"Session":  {document.Session(&proto.Session{CreatedMs: 1, Address: "x", Parent: "x", Current: true})},
		"Job":      {document.Job(job, object{"w1": outcome}, 0), document.JobSummary(&proto.JobSummary{Job: job, NodeStatus: new(proto.NodeStatus)})},
		"Run":      {document.Run(run), document.RunStarted("R")},
		"Review": {document.Review(&proto.ReviewPage{Overrides: some, Run: run,
			Review: &proto.Review{Function: "x", Plan: "x", Arguments: "x", Target: "x", Fault: "x", Applied: "J", AppliedBy: "x"}}, value.NewList())},
		"Order": {document.RunOrder("R", &proto.RunOrderResponse{TreeChanges: some})},
		"Key":   {document.Key(&proto.Key{Env: "x"})},
		"Drift": {document.Drift(&proto.Drift{Job: "J", TimeMs: 1, Count: 1, States: some, Results: []byte{0}, Comment: "x"})},
		"Migration": {document.Migration(&proto.MigrationInfo{Target: "x", Disruptive: true, Skipped: true, Description: "x",
			Nodes: []*proto.MigrationNode{{Pending: some, Run: "R", TimeMs: 1}}})},
		"AuditEntry": {document.Audit(&proto.AuditEntry{Started: "J", Refusal: "x", ApprovedBy: some})},
		"Event":      {document.Event(&proto.Event{})},
	} {
		require.NotNil(t, s.at(s.root, "components", "schemas", schema), schema)
		for _, example := range documents {
			s.describes(s.at(s.root, "components", "schemas", schema), example, schema)
		}
	}
}

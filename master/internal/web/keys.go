package web

import (
	"net/http"
	"slices"

	"orch/internal/rpc/calls"
	"orch/internal/view/document"
	"orch/proto"
)

type keysParams struct {
	Waiting bool `arg:"waiting"`
}

func listKeys(r *request, given keysParams) (any, error) {
	list, err := calls.KeysList.Ask(r.Context(), r.call, &proto.Empty{})
	if given.Waiting {
		list.Keys = slices.DeleteFunc(list.Keys, func(key *proto.Key) bool { return key.State != proto.KeyState_KEY_STATE_WAITING })
	}
	return listOf(list.Keys, document.Key), err
}

// checkWaiting keeps a client that is out of date from deciding on another key than it saw, or from cutting off a node that has been accepted.
func (r *request) checkWaiting(public string) error {
	if !r.operator.Admin {
		return nil // it is not shown the keys that wait, and the call refuses it
	}
	list, err := calls.KeysList.Ask(r.Context(), r.call, &proto.Empty{})
	waits := slices.ContainsFunc(list.Keys, func(key *proto.Key) bool {
		return key.Id == r.PathValue("id") && key.PublicKey == public && key.State == proto.KeyState_KEY_STATE_WAITING
	})
	if err == nil && !waits {
		return refuse(http.StatusConflict, "that key does not wait under the ID %.80q; it may have been accepted, rejected or replaced since it was listed", r.PathValue("id"))
	}
	return err
}

type acceptKeyParams struct {
	Key     string    `arg:"key,required"`
	Roles   *[]string `arg:"roles"`
	Cluster string    `arg:"cluster"`
	Env     *string   `arg:"env"`
}

func acceptKey(r *request, given acceptKeyParams) (any, error) {
	if err := r.checkWaiting(given.Key); err != nil {
		return nil, err
	}
	assignment := &proto.Assignment{Id: r.PathValue("id"), PublicKey: given.Key, Cluster: given.Cluster, Env: given.Env}
	if given.Roles != nil {
		assignment.SetRoles, assignment.Roles = true, *given.Roles
	}
	key, err := calls.KeysAccept.Ask(r.Context(), r.call, assignment)
	return document.Key(key), err
}

type rejectKeyParams struct {
	Key string `arg:"key,required"`
}

func rejectKey(r *request, given rejectKeyParams) (any, error) {
	if err := r.checkWaiting(given.Key); err != nil {
		return nil, err
	}
	key, err := calls.KeysReject.Ask(r.Context(), r.call, &proto.Name{Name: r.PathValue("id")})
	return document.Key(key), err
}

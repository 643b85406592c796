package api

import (
	"context"
	"errors"

	"orch/internal/rpc/calls"
	"orch/proto"
)

func (a *API) serveOperators() []operation {
	return []operation{
		serve(calls.OperatorsAdd, plain(a.Fleet.AddOperator)),
		serve(calls.OperatorsSet, a.operatorsSet),
		serve(calls.OperatorsAllow, plain(a.Fleet.AddRules)),
		serve(calls.OperatorsRevoke, a.operatorsRevoke),
		serve(calls.OperatorsConfirm, plain(a.Fleet.ConfirmOperator)),
		serveRuled(calls.OperatorsList, onlyItself, listing(a.Fleet.Operators)),
		serve(calls.AuditList, plain(a.Audit.List)),
		serve(calls.MastersList, anonymous(a.Masters)),
		serve(calls.HTTPToken, a.httpToken),
	}
}

var errItself = errors.New("an operator cannot limit or revoke itself; use another administrator's context")

func (a *API) operatorsSet(_ context.Context, c *caller, wanted *proto.Operator) (*proto.Operator, error) {
	if wanted.Name == c.Name {
		return nil, errItself
	}
	return c.cutOffOperator(a.Fleet.SetRules(wanted))
}

func (a *API) operatorsRevoke(_ context.Context, c *caller, name *proto.Name) (*proto.Operator, error) {
	if name.Name == c.Name {
		return nil, errItself
	}
	return c.cutOffOperator(a.Fleet.RevokeOperator(name.Name))
}

func (c *caller) cutOffOperator(operator *proto.Operator, err error) (*proto.Operator, error) {
	if err == nil {
		c.api.cutOffKeys(c.session, c.api.Fleet.KeysOf(operator)...)
	}
	return operator, err
}

func onlyItself(_ context.Context, c *caller, _ *proto.Empty, _ func() (*proto.OperatorList, error)) (*proto.OperatorList, error) {
	return &proto.OperatorList{Operators: []*proto.Operator{c.Operator}}, nil
}

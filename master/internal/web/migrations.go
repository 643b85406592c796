package web

import (
	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

type migrationsParams struct {
	Cluster string `arg:"cluster"`
}

func listMigrations(r *request, given migrationsParams) (any, error) {
	list, err := calls.MigrationsList.Ask(r.Context(), r.call, &proto.MigrationsRequest{Cluster: given.Cluster})
	return value.NewDict("migrations", listOf(list.Migrations, document.Migration), "warnings", value.ListOf(list.Warnings)), err
}

package pkg

import (
	"context"
	"slices"

	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

// Functions returns the pkg functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("pkg.version", `Return a package's installed version, or "". Several names or a glob give a dict.`, version),
		function.Reads("pkg.version_cmp", "Compare two versions as the package manager does: -1, 0 or 1.", versionCmp),
		function.Reads("pkg.list_pkgs", "Return the version of every installed package.", listPkgs),
		function.Reads("pkg.list_holds", "List the packages that are held.", listHolds),
		function.HeedsTest("pkg.latest_version", `Return the version that an upgrade would bring, or "". Several names give a dict.`, latestVersion),
		function.HeedsTest("pkg.available_version", "The same as pkg.latest_version.", latestVersion),
		function.HeedsTest("pkg.upgrade_available", "Tell whether a package has a newer version on offer.", upgradeAvailable),
		function.HeedsTest("pkg.list_upgrades", "Return the versions that pkg.upgrade would install.", listUpgrades),
		function.Changes("pkg.refresh_db", "Fetch the package lists.", refreshDB),
		function.Changes("pkg.install", "Install packages, or upgrade those that have no version given. Returns what changed.", state.Applying(installing(true))),
		function.Changes("pkg.remove", "Remove packages. Returns what changed.", state.Applying(removing(false))),
		function.Changes("pkg.purge", "Remove packages with their configuration files. Returns what changed.", state.Applying(removing(true))),
		function.Changes("pkg.upgrade", "Upgrade every package that is not held. Returns what changed.", state.Applying(uptodate)),
		function.Changes("pkg.hold", "Hold packages at the versions that they have. Returns what changed.", state.Applying(held)),
		function.Changes("pkg.unhold", "Release held packages. Returns what changed.", state.Applying(unheld)),
	}
}

type namesArgs struct {
	Names []string `arg:"*names" doc:"The packages."`
	Name  string   `arg:"name" doc:"One package."`
}

func (a namesArgs) all() []string { return append(flags(a.Name != "", a.Name), a.Names...) }

// oneOrAll is the bare answer for one name, and the whole dict for more.
func oneOrAll(names []string, answers *value.Dict) any {
	if len(names) == 1 && !glob.IsPattern(names[0]) {
		return answers.At(names[0])
	}
	return answers
}

func version(ctx context.Context, env *function.Env, args namesArgs) (any, error) {
	_, installed, err := open(ctx, env)
	if err != nil {
		return nil, err
	}
	versions := value.NewDict()
	for _, name := range args.all() {
		if !glob.IsPattern(name) {
			versions.Set(name, installed.version(installed.canonical(name)))
		}
		for _, match := range matching(installed.versions, name) {
			versions.Set(match, installed.version(match))
		}
	}
	return oneOrAll(args.all(), versions), nil
}

type compareArgs struct {
	A           string `arg:"pkg1|ver1,required" doc:"A version."`
	B           string `arg:"pkg2|ver2,required" doc:"The version to compare it with."`
	IgnoreEpoch bool   `arg:"ignore_epoch" doc:"Compare them without their epochs."`
}

func versionCmp(_ context.Context, env *function.Env, args compareArgs) (any, error) {
	m, err := managerFor(env)
	if err != nil {
		return nil, err
	}
	if args.IgnoreEpoch {
		args.A, args.B = withoutEpoch(args.A), withoutEpoch(args.B)
	}
	return m.compare(args.A, args.B), nil
}

type listArgs struct {
	AsList bool `arg:"versions_as_list" doc:"Give each package a list of versions."`
}

func listPkgs(ctx context.Context, env *function.Env, args listArgs) (any, error) {
	_, installed, err := open(ctx, env)
	if err != nil {
		return nil, err
	}
	all := map[string]any{}
	for name, versions := range installed.versions {
		all[name] = installed.version(name)
		if args.AsList {
			all[name] = value.ListOf(versions)
		}
	}
	return value.FromMap(all), nil
}

func listHolds(ctx context.Context, env *function.Env, _ struct{}) (any, error) {
	p, installed, err := open(ctx, env)
	if err != nil {
		return nil, err
	}
	holds, err := p.holds(installed)
	return value.ListOf(slices.Sorted(slices.Values(holds))), err
}

type offerArgs struct {
	namesArgs
	options
}

func latestVersion(ctx context.Context, env *function.Env, args offerArgs) (any, error) {
	versions, wanted := value.NewDict(), installArgs{options: args.options}
	wanted.Pkgs = value.ListOf(args.all()).Items
	in, installed, err := newInstallation(ctx, env, wanted, true)
	if err == nil {
		err = in.freshen(ctx, args.options)
	}
	if err != nil {
		return nil, err
	}
	_, predicted, err := in.unmet(ctx, installed)
	for _, name := range args.all() {
		versions.Set(name, "")
		if change, due := predicted.At(installed.canonical(name)).(*value.Dict); due && change.At("new") != "latest" {
			versions.Set(name, change.At("new"))
		}
	}
	return oneOrAll(args.all(), versions), err
}

func upgradeAvailable(ctx context.Context, env *function.Env, args struct {
	Name string `arg:"name,required" doc:"The package."`
	options
}) (any, error) {
	newer, err := latestVersion(ctx, env, offerArgs{namesArgs{Name: args.Name}, args.options})
	return value.Truthy(newer), err
}

func listUpgrades(ctx context.Context, env *function.Env, args options) (any, error) {
	p, _, err := open(ctx, env)
	if err == nil {
		err = p.freshen(ctx, args)
	}
	if err != nil {
		return nil, err
	}
	due, err := p.upgrades(ctx, args)
	return value.FromMap(due), err
}

func refreshDB(ctx context.Context, env *function.Env, args options) (any, error) {
	p, _, err := open(ctx, env)
	if err != nil {
		return nil, err
	}
	args.Refresh = new(true)
	return true, p.freshen(ctx, args)
}

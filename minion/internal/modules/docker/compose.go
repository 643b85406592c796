package docker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
)

// Functions returns the dockercompose functions.
func Functions() []function.Func {
	verb := func(doc string, words ...string) function.Func {
		return function.Changes("dockercompose."+words[0], doc, func(ctx context.Context, _ *function.Env, args servicesArgs) (any, error) {
			if err := process.RefuseOptions(args.Services...); err != nil { // The first compose takes no -- after some verbs.
				return nil, err
			}
			_, err := args.compose(ctx, slices.Concat(words, args.Services)...)
			return succeeded("docker compose "+words[0]+" is done", nil), err
		})
	}
	return []function.Func{
		verb("Create and start a project's containers, and replace those that differ.", "up", "--detach"),
		verb("Build a project's images.", "build"),
		verb("Pull a project's images.", "pull", "--quiet"),
		verb("Start a project's containers.", "start"),
		verb("Stop a project's containers.", "stop"),
		verb("Restart a project's containers.", "restart"),
		verb("Kill a project's containers.", "kill"),
		verb("Pause a project's containers.", "pause"),
		verb("Let a project's paused containers go on.", "unpause"),
		verb("Remove a project's stopped containers.", "rm", "--force"),
		function.Reads("dockercompose.ps", "Describe a project's containers.", composePs),
		function.Reads("dockercompose.get", "Return the text of a project's file, and whether it is valid.", composeGet),
		function.Changes("dockercompose.create", "Write a project's file, if it is valid.", composeCreate),
		function.Changes("dockercompose.service_create", "Add a service to a project's file, and fail if it has another of that name.", settingService(false)),
		function.Changes("dockercompose.service_upsert", "Add a service to a project's file, or replace it.", settingService(true)),
		function.Changes("dockercompose.service_remove", "Remove a service from a project's file.", serviceRemove),
		function.Changes("dockercompose.service_set_tag", "Set the tag of a service's image in a project's file.", serviceSetTag),
	}
}

func succeeded(message string, returned any) *value.Dict {
	result := value.NewDict("status", true, "message", message)
	if returned != nil {
		result.Set("return", returned)
	}
	return result
}

type project struct {
	Path disk.Path `arg:"path,required" doc:"The project's file, or its directory."`
}

type servicesArgs struct {
	project
	Services []string `arg:"service_names" doc:"Only these services."`
}

func (p project) file() string {
	path := string(p.Path)
	if info, err := os.Stat(path); err == nil && !info.IsDir() || slices.Contains([]string{".yml", ".yaml"}, filepath.Ext(path)) {
		return path
	}
	for _, name := range []string{"docker-compose.yml", "docker-compose.yaml", "compose.yaml", "compose.yml"} {
		if _, err := os.Stat(filepath.Join(path, name)); err == nil {
			return filepath.Join(path, name)
		}
	}
	return filepath.Join(path, "docker-compose.yml")
}

// compose runs docker's plugin, or on a node that has none the program of its own.
func (p project) compose(ctx context.Context, arguments ...string) (string, error) {
	program := []string{"docker", "compose"}
	if _, err := client(ctx, "compose", "version"); err != nil {
		program = []string{"docker-compose"}
	}
	return process.Command{
		Argv: slices.Concat(program, []string{"--file=" + p.file()}, arguments), Dir: filepath.Dir(p.file()), User: process.WithHome(""),
	}.Output(ctx)
}

func composePs(ctx context.Context, _ *function.Env, args project) (any, error) {
	ids, err := args.compose(ctx, "ps", "--all", "--quiet")
	if err != nil {
		return nil, err
	}
	described := value.NewDict()
	for id := range strings.FieldsSeq(ids) {
		c, err := inspect[container](ctx, "/containers/"+id+"/json")
		if err != nil {
			return nil, err
		} else if c == nil {
			continue
		}
		name, command := strings.TrimPrefix(c.Name, "/"), slices.Concat(texts(c.Config["Entrypoint"]), texts(c.Config["Cmd"]))
		described.Set(name, value.NewDict("id", c.ID, "name", name, "command", strings.Join(command, " "),
			"state", c.State.Status, "ports", strings.Join(members("Ports", c.NetworkSettings.Ports), ", ")))
	}
	return succeeded(fmt.Sprintf("%d containers", described.Len()), described), nil
}

func composeGet(ctx context.Context, _ *function.Env, args project) (any, error) {
	text, err := os.ReadFile(args.file())
	if err != nil {
		return nil, err
	}
	_, invalid := args.compose(ctx, "config", "--quiet")
	return succeeded("Read "+args.file(), value.NewDict(filepath.Base(args.file()), string(text), "valid", invalid == nil)), ctx.Err()
}

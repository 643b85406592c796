package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
	"orch/master/internal/bus"
	"orch/master/internal/events"
	"orch/master/internal/pki"
	"orch/master/internal/store"
	"orch/proto"
)

// TestScenarios runs the scripts in testdata on a fleet with a real log. The pillar's top file names the word db.
// A command that is refused prints why, and needs a `!`.
//
//	token NAME [role=] [id=] [uses=]
//	enrol ID [key=] [token=] [claim=]    prints the key's state; the key is the ID unless it is named
//	accept ID [role=], reject ID, delete ID
//	visit ID machine=                    a hello, and the end of that connection
//	clone ID machine=                    notes that machine as a clone
//	pass SECONDS
//	keys                                 prints each key's ID, state and roles
//	select TARGET
//	restart, restore                     the master starts again from its log; after restore, as from a backup
//	confirm TOKEN
func TestScenarios(t *testing.T) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range map[string]func(*scene, line) (any, error){
		"token": (*scene).token, "enrol": (*scene).enrol, "accept": (*scene).accept, "reject": (*scene).reject, "delete": (*scene).delete,
		"visit": (*scene).visit, "clone": (*scene).clone, "pass": (*scene).pass, "keys": (*scene).keys, "select": (*scene).match,
		"restart": (*scene).restart, "restore": (*scene).restore, "confirm": (*scene).confirm,
	} {
		commands[name] = func(ts *testscript.TestScript, refused bool, words []string) {
			answer, err := command(ts.Value("scene").(*scene), words)
			if (err != nil) != refused {
				ts.Fatalf("got %v, and the error %v", answer, err)
			} else if err != nil {
				answer = err
			}
			fmt.Fprintln(ts.Stdout(), answer)
		}
	}
	scripts, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			s := newScene(t)
			testscript.Run(t, testscript.Params{Files: []string{script}, Cmds: commands, Setup: func(env *testscript.Env) error {
				env.Values["scene"] = s
				return nil
			}})
		})
	}
}

// line is the words after a command.
type line []string

func (l line) option(name string) string {
	for _, word := range l {
		if text, found := strings.CutPrefix(word, name+"="); found {
			return text
		}
	}
	return ""
}

type scene struct {
	t     *testing.T
	conn  *nats.Conn
	fleet *Fleet
	stop  func()
}

func newScene(t *testing.T) *scene {
	dir := t.TempDir()
	ca, err := pki.Open(filepath.Join(dir, "ca.pem"))
	require.NoError(t, err)
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", StoreDir: dir, TLS: ca.ServerTLS(), Log: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	s := &scene{t: t, stop: func() {}}
	s.conn, err = server.StoreConn()
	require.NoError(t, err)
	t.Cleanup(func() { s.stop() })
	_, err = s.restart(nil)
	require.NoError(t, err)
	return s
}

func (s *scene) restart(line) (any, error) {
	s.stop()
	st, err := store.Open(s.t.Context(), s.conn)
	if err != nil {
		return nil, err
	}
	feed := events.NewFeed(st)
	s.fleet = New(Config{
		Fingerprint: func() string { return "" },
		PillarWords: func(context.Context, *proto.Key) ([]string, bool) { return []string{"db"}, true },
		Revoked:     func(string) {},
	}, st, &store.Clock{}, feed)
	if err := st.Load(s.t.Context(), s.fleet, feed); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(s.t, st.Run(ctx)) })
	s.stop = func() {
		cancel()
		running.Wait()
	}
	return nil, nil
}

func (s *scene) record(record *proto.Record) error {
	return s.fleet.store.Update(func(tx *store.Tx) error {
		tx.Record(record)
		return nil
	})
}

func (s *scene) restore(line) (any, error) {
	if err := s.record(&proto.Record{Kind: &proto.Record_Suspension{Suspension: true}}); err != nil {
		return nil, err
	}
	return s.restart(nil)
}

func secretOf(token string) string { return strings.Repeat(token, shortestSecret) }

func (s *scene) token(l line) (any, error) {
	uses, err := strconv.Atoi(cmp.Or(l.option("uses"), "0"))
	if err != nil {
		return nil, err
	}
	return s.fleet.CreateToken("", &proto.TokenCreateRequest{
		Secret: secretOf(l[0]), Roles: strings.Fields(l.option("role")), Node: l.option("id"), MaxUses: uint32(uses), TtlMs: time.Hour.Milliseconds(),
	})
}

func (s *scene) confirm(l line) (any, error) {
	return nil, s.fleet.ConfirmToken(tree.Sum([]byte(secretOf(l[0]))))
}

func (s *scene) enrol(l line) (any, error) {
	link := &bus.Link{Peer: wire.Peer{Kind: wire.Stranger, Name: cmp.Or(l.option("key"), l[0])}}
	request := &proto.EnrolRequest{Id: l[0], Token: secretOf(l.option("token")), Roles: strings.Fields(l.option("claim"))}
	response, err := s.fleet.Enrol(s.t.Context(), link, request)
	return response.GetState().Word(), err
}

func (s *scene) accept(l line) (any, error) {
	return s.fleet.Accept(s.t.Context(), &proto.Assignment{Id: l[0], Roles: strings.Fields(l.option("role")), SetRoles: len(l) > 1})
}

func (s *scene) reject(l line) (any, error) { return s.fleet.Reject(l[0]) }
func (s *scene) delete(l line) (any, error) { return s.fleet.Delete(l[0]) }

func (s *scene) visit(l line) (any, error) {
	link := &bus.Link{Peer: wire.Peer{Kind: wire.Node, Name: l[0]}}
	defer s.fleet.Left(link)
	grains, err := wire.Marshal(value.NewDict("roles", value.NewList("master")))
	if err != nil {
		return nil, err
	}
	return nil, s.fleet.store.Update(func(tx *store.Tx) error {
		_, err := s.fleet.Hello(tx, link, &proto.Hello{Session: rand.Text(), Grains: grains, Machine: l.option("machine")})
		return err
	})
}

func (s *scene) clone(l line) (any, error) {
	return nil, s.fleet.store.Update(func(tx *store.Tx) error {
		s.fleet.recordClone(tx, s.fleet.Node(tx, l[0]), &proto.Clone{Machine: l.option("machine")})
		return nil
	})
}

func (s *scene) pass(l line) (any, error) {
	length, err := time.ParseDuration(l[0] + "s")
	synctest.Test(s.t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), length)
		defer cancel()
		s.fleet.clock.Run(ctx)
	})
	return nil, err
}

func (s *scene) keys(line) (any, error) {
	list, err := s.fleet.Keys()
	var rows []string
	for _, key := range list.Keys {
		rows = append(rows, strings.Join(slices.Concat([]string{key.Id, key.State.Word()}, key.Roles), " "))
	}
	return strings.Join(rows, "; "), err
}

func (s *scene) match(l line) (any, error) {
	nodes, err := s.fleet.Census().Select(strings.Join(l, " "), nil)
	var ids []string
	for _, node := range nodes {
		ids = append(ids, node.ID())
	}
	return ids, err
}

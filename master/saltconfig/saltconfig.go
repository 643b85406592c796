// Package saltconfig turns a Salt master's settings into orch's, and says what does not carry over.
package saltconfig

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/rpc/wire"
	"orch/internal/salt/glob"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

// besideSalt is the first port after the two that a Salt master listens on.
const besideSalt = "4507"

// Import is what a Salt master's settings come to.
type Import struct {
	// Read holds Salt's files, in the order that they were read.
	Read []string
	// Settings is the content of master.yaml.
	Settings *value.Dict
	// Files holds the other files to write, by their path in the folder that was named for them.
	Files map[string]File
	// Left says what does not carry over, or works otherwise. Steps says what the operator has yet to do.
	Left, Steps []string
	// Unneeded names the settings that tune parts of Salt which orch does not have.
	Unneeded []string

	dir, folder string
	salt        *value.Dict // what is still to be translated
	fileOf      map[string]string
	// baseRoots holds the folders of base's states.
	baseRoots []string
	// private is set once Settings may hold a credential.
	private bool
}

// File is one that orch's settings refer to.
type File struct {
	Text    string
	Private bool
}

// Translate reads the settings of a Salt master, given its folder or its main file. It changes nothing. folder is where Files will be.
func Translate(path, folder string) (*Import, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.IsDir() {
		path = filepath.Join(path, "master")
	}
	r := reader{fileOf: map[string]string{}}
	salt, err := r.readMaster(path)
	if err != nil {
		return nil, err
	}
	i := &Import{Read: r.files, Settings: value.NewDict(), Files: map[string]File{}, dir: filepath.Dir(path), folder: folder, salt: salt, fileOf: r.fileOf}
	i.sdb()
	i.listen()
	i.trees()
	i.vault()
	i.gpg()
	i.nodeGroups()
	i.events()
	i.rest()
	return i, nil
}

// take returns a setting, which counts as translated from then on.
func (i *Import) take(key string) any {
	v, _ := i.salt.Delete(key)
	return v
}

// leave notes what becomes of a setting. It must quote no value that may be a credential.
func (i *Import) leave(key, format string, a ...any) {
	note := key + ": " + fmt.Sprintf(format, a...)
	if file := i.fileOf[key]; file != "" {
		note = strings.TrimPrefix(file, i.dir+"/") + ": " + note
	}
	if !slices.Contains(i.Left, note) {
		i.Left = append(i.Left, note)
	}
}

// sdb names the settings that Salt looks up in a store.
func (i *Import) sdb() {
	for key, v := range i.salt.All() {
		if slices.ContainsFunc(value.Texts(v), func(text string) bool { return strings.HasPrefix(text, "sdb://") }) {
			i.leave(value.Str(key), "an sdb:// address is not looked up; write the value in its place")
		}
	}
}

func (i *Import) listen() {
	host, port := cmp.Or(text(i.take("interface")), "0.0.0.0"), wire.DefaultPort
	used := []string{cmp.Or(text(i.take("publish_port")), "4505"), cmp.Or(text(i.take("ret_port")), "4506")}
	if slices.Contains(used, port) {
		port = besideSalt
		i.Steps = append(i.Steps, fmt.Sprintf("Open port %s to the nodes, and give them the master as HOST:%[1]s. Salt keeps %s, so both masters can run.", port, wire.DefaultPort))
	}
	i.Settings.Set("listen", net.JoinHostPort(host, port))
}

func (i *Import) nodeGroups() {
	groups := map[string]string{}
	written := options(i.take("nodegroups"))
	for name, members := range written.All() {
		groups[value.Str(name)] = groupTarget(members)
	}
	carried := value.NewDict()
	for name := range written.All() {
		expression := groups[value.Str(name)]
		if _, err := target.Parse(expression, groups); err != nil {
			i.leave("nodegroups", "%v is left out: %v", name, err)
		} else {
			carried.Set(value.Str(name), expression)
		}
	}
	if carried.Len() > 0 {
		i.Settings.Set("node-groups", carried)
	}
}

// groupTarget returns a node group as a target. Salt takes words with no operator and no matcher for a list of IDs or of patterns.
func groupTarget(members any) string {
	words := texts(members)
	if line, isText := members.(string); isText {
		words = strings.Fields(line)
	}
	isCompound := func(word string) bool {
		return slices.Contains([]string{"and", "or", "not", "(", ")"}, word) || strings.Contains(word, "*") || strings.Index(word, "@") == 1
	}
	isPattern := func(word string) bool { return strings.ContainsAny(word, `([{\?}])`) }
	switch {
	case len(words) == 0 || slices.ContainsFunc(words, isCompound):
		return strings.Join(words, " ")
	case slices.ContainsFunc(words, isPattern):
		return target.Term("E", strings.Join(words, ","))
	}
	return target.Term("L", strings.Join(words, ","))
}

// rest accounts for every setting that nothing has taken.
func (i *Import) rest() {
	usual := map[string][]string{
		"renderer": {"jinja|yaml", "yaml_jinja", "jinja|yaml|gpg"}, "state_top": {"top.sls"}, "hash_type": {"sha256"}, "top_file_merging_strategy": {"same"},
		"pillar_source_merging_strategy": {"smart", "recurse"}, "pillar_merge_lists": {"False"}, "ext_pillar_first": {"False"}, "pillar_opts": {"False"},
		"auto_accept": {"False"}, "open_mode": {"False"}, "failhard": {"False"}, "pillarenv_from_saltenv": {"True"},
		"decrypt_pillar_default": {"gpg"},
	}
	for key, v := range i.salt.All() {
		name := value.Str(key)
		matches := func(patterns string) bool {
			return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool { return glob.Match(pattern, name) })
		}
		if v == nil || matches(unneeded) || slices.Contains(usual[name], strings.ReplaceAll(text(v), " ", "")) {
			i.Unneeded = append(i.Unneeded, name)
			continue
		}
		advice := "orch has no such setting"
		for patterns, better := range counterparts() {
			if matches(patterns) {
				advice = better
			}
		}
		i.leave(name, "%s", advice)
	}
}

const unneeded = `log_* worker_threads sock_* pki_dir cachedir pidfile max_open_files timeout gather_job_timeout loop_interval *_hwm zmq_* ipc_* tcp_*
	transport ipv6 con_cache keep_jobs* job_cache minion_data_cache pillar_cache* presence_events state_events state_verbose state_output* color cli_summary
	show_jid show_timeout verify_env key_logfile keysize sign_pub_messages master_sign_pubkey gitfs_provider git_pillar_provider *_global_lock
	git_pillar_update_interval roots_update_interval gpg_cache* gpg_decrypt_must_succeed pillar_safe_render_error ping_on_rotate
	decrypt_pillar decrypt_pillar_delimiter decrypt_pillar_renderers`

// counterparts holds, by patterns of Salt's settings, what to do in orch. No setting matches two.
func counterparts() map[string]string {
	return map[string]string{
		"user":                             "orch's master runs as the user orch, who must be able to read the folders of states and pillar",
		"auto_accept autosign_* open_mode": "no key is accepted unasked; join nodes with `orchctl token create`",
		"external_auth publisher_acl* client_acl": "add each operator with `orchctl operators add`",
		"rest_cherrypy rest_tornado netapi_*":     "set http-listen, which also serves salt-api's requests, and log in with a token from `orchctl http token`",
		"peer peer_run":                           "a node cannot start a job; have it send an event for the reactor, or use the mine",
		"file_ignore_*":                           "these files are served unless you add their names to tree-ignore",
		"*returner* event_return* *_job_cache":    "results stay on the master; follow `orchctl events`, or set webhooks",
		"syndic_* order_masters":                  "there are no syndics; one master, or a cluster of them, serves every node",
		"top_file_merging_strategy env_order default_top state_top_saltenv": "top files are never merged; give each node its environment with `orchctl nodes set ID --env NAME`",
		"pillar_source_merging_strategy pillar_merge_lists ext_pillar_first pillar_includes_override_sls": "THE PILLAR MAY DIFFER: mappings merge, lists are replaced, " +
			"a file wins over its includes, and external pillars come last",
		"decrypt_pillar_default": "only PGP messages are decrypted; encrypt the other values again, with `orchctl secret encrypt`",
		"renderer":               "a file with no #! line is read as jinja|yaml; give the others one",
		"state_top":              "the top file is always top.sls",
		"master_tops":            "only top.sls says which states a node gets; match on roles there",
		"jinja_*":                "TEMPLATES MAY DIFFER: Jinja's options are always Salt's defaults",
		"git*_privkey git*_pubkey git*_passphrase": "git runs ssh as the user orch; give that user the key, with no passphrase, and the server's host key",
		"git*_ssl_verify":                          "certificates are always checked; name a private CA in git's http.sslCAInfo",
		"gitfs_saltenv_* gitfs_env_* gitfs_ref_types gitfs_disable_saltenv_mapping": "every branch is an environment, and no tag is; limit operators with `orchctl operators add --env`",
	}
}

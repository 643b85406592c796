package docker

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"orch/minion/internal/process"
)

const unsupportedSettings = `blkio_weight_device cpuset_mems cpu_group device_read_bps device_read_iops
	device_write_bps device_write_iops host_config isolation lxc_conf mac_address network_disabled
	storage_opt healthcheck mounts runtime cgroup_parent device_requests device_cgroup_rules nano_cpus mem_reservation
	kernel_memory uts_mode cgroupns platform`

// settings holds the arguments that a container is created with.
type settings struct {
	Command      words     `arg:"command|cmd" doc:"The command."`
	Entrypoint   words     `arg:"entrypoint" doc:"The entry point."`
	Environment  pairs     `arg:"environment|env" doc:"Its variables."`
	Labels       labels    `arg:"labels" doc:"Its labels."`
	User         string    `arg:"user" doc:"The user inside it."`
	WorkingDir   string    `arg:"working_dir|workdir" doc:"Its working directory."`
	Hostname     string    `arg:"hostname" doc:"Its host name."`
	Domainname   list      `arg:"domainname" doc:"Its domain."`
	Interactive  bool      `arg:"interactive|stdin_open" doc:"Keep its standard input open."`
	TTY          bool      `arg:"tty" doc:"Give it a terminal."`
	StopSignal   string    `arg:"stop_signal" doc:"The signal that stops it."`
	StopTimeout  *int      `arg:"stop_timeout" doc:"Seconds until it is then killed."`
	Ports        list      `arg:"ports" doc:"Ports to expose."`
	PortBindings published `arg:"port_bindings|publish" doc:"Ports to publish, each as [[ADDRESS:]HOST:]CONTAINER[/udp]."`
	PublishAll   bool      `arg:"publish_all_ports|publish_all" doc:"Publish all that are exposed."`
	NetworkMode  string    `arg:"network_mode" doc:"Such as host, or a network's name."`
	Networks     endpoints `arg:"networks" doc:"More networks to join, each a name or {name: [aliases, ipv4_address or ipv6_address]}."`
	Links        list      `arg:"links" doc:"Other containers, each as NAME:ALIAS."`
	DNS          list      `arg:"dns" doc:"Name servers."`
	DNSSearch    list      `arg:"dns_search" doc:"Search domains."`
	DNSOptions   list      `arg:"dns_opt" doc:"The resolver's options."`
	ExtraHosts   list      `arg:"extra_hosts" doc:"Lines for its /etc/hosts, each as NAME:ADDRESS."`
	Binds        list      `arg:"binds" doc:"Mounts, each as SOURCE:TARGET[:OPTIONS]."`
	Volumes      list      `arg:"volumes" doc:"Paths that get a volume of their own."`
	VolumesFrom  list      `arg:"volumes_from" doc:"Containers whose volumes it shares."`
	VolumeDriver string    `arg:"volume_driver" doc:"The driver of its volumes."`
	Tmpfs        labels    `arg:"tmpfs" doc:"Paths that get a tmpfs, each with its options."`
	ReadOnly     bool      `arg:"read_only" doc:"Its root is read-only."`
	Devices      list      `arg:"devices" doc:"Devices, each as HOST[:CONTAINER[:PERMISSIONS]]."`
	Restart      string    `arg:"restart_policy|restart" doc:"Such as always, or on-failure:5."`
	AutoRemove   bool      `arg:"auto_remove|rm" doc:"Remove it when it ends."`
	Init         bool      `arg:"init" doc:"Run an init in it."`
	Privileged   bool      `arg:"privileged" doc:"Give it every capability and device."`
	CapAdd       list      `arg:"cap_add" doc:"Capabilities to add."`
	CapDrop      list      `arg:"cap_drop" doc:"Capabilities to drop."`
	SecurityOpt  list      `arg:"security_opt" doc:"Such as no-new-privileges."`
	GroupAdd     list      `arg:"group_add" doc:"More groups for its user."`
	UsernsMode   string    `arg:"userns_mode|user_ns_mode" doc:"Its user namespace."`
	PidMode      string    `arg:"pid_mode" doc:"Its PID namespace."`
	IpcMode      string    `arg:"ipc_mode" doc:"Its IPC namespace."`
	Sysctls      pairs     `arg:"sysctls|sysctl" doc:"Its kernel settings."`
	Ulimits      list      `arg:"ulimits|ulimit" doc:"Limits, each as NAME=SOFT[:HARD]."`
	Memory       size      `arg:"mem_limit|memory" doc:"Its memory, such as 512m."`
	MemorySwap   size      `arg:"memswap_limit|memory_swap" doc:"Its memory and swap together."`
	ShmSize      size      `arg:"shm_size" doc:"The size of its /dev/shm."`
	CPUShares    int       `arg:"cpu_shares" doc:"Its weight."`
	CPUPeriod    int       `arg:"cpu_period" doc:"The period of its quota, in microseconds."`
	CPUQuota     int       `arg:"cpu_quota" doc:"Its time in each period."`
	CPUs         string    `arg:"cpuset_cpus" doc:"The CPUs that it may use."`
	PidsLimit    int       `arg:"pids_limit" doc:"How many processes it may have."`
	BlkioWeight  int       `arg:"blkio_weight" doc:"Its weight on the disks, from 10 to 1000."`
	Swappiness   *int      `arg:"mem_swappiness" doc:"How readily it is swapped, from 0 to 100."`
	NoOOMKill    bool      `arg:"oom_kill_disable" doc:"Have it wait, and not be killed, at the limit of its memory."`
	OOMScore     int       `arg:"oom_score_adj" doc:"How readily it is killed for memory, from -1000 to 1000."`
	LogDriver    string    `arg:"log_driver" doc:"Its log driver."`
	LogOptions   pairs     `arg:"log_opt" doc:"The driver's options."`
}

// config returns the container's Config, with what it takes from that of its image.
func (s settings) config(image object) (object, error) {
	bindings, err := portBindings(slices.Concat(s.Ports, list(s.PortBindings)))
	if slices.ContainsFunc(s.Volumes, func(target string) bool { return strings.Contains(target, ":") }) {
		return nil, errors.New("volumes takes paths in the container; give SOURCE:TARGET in binds")
	}
	exposed, volumes := object{}, object{}
	for port := range bindings {
		exposed[port] = object{}
	}
	for _, target := range slices.Concat(s.Volumes, s.Binds) {
		if !strings.Contains(target, ":") {
			volumes[target] = object{}
		}
	}
	variables := append(process.Pairs(texts(image["Env"])), s.Environment.Pairs...).Map()
	var environment []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		environment = append(environment, name+"="+variables[name])
	}
	config := object{
		"Cmd": s.Command, "Entrypoint": s.Entrypoint, "User": s.User, "WorkingDir": s.WorkingDir, "StopSignal": s.StopSignal,
		"Env": environment, "Labels": s.Labels, "ExposedPorts": exposed, "Volumes": volumes,
		"Hostname": s.Hostname, "Domainname": strings.Join(s.Domainname, ","), "OpenStdin": s.Interactive, "Tty": s.TTY, "StopTimeout": s.StopTimeout,
	}
	for _, key := range []string{"Cmd", "Entrypoint", "User", "WorkingDir", "StopSignal"} {
		if plain(config[key]) == "" && (key != "Cmd" || len(s.Entrypoint) == 0) {
			config[key] = image[key]
		}
	}
	merged := object{}
	if inherited, has := image["Labels"].(object); has {
		maps.Copy(merged, inherited)
	}
	for key, text := range s.Labels {
		merged[key] = text
	}
	config["Labels"] = merged
	return config, err
}

func (s settings) hostConfig() (object, error) {
	bindings, portErr := portBindings(s.PortBindings)
	limits, limitErr := ulimits(s.Ulimits)
	restart, restartErr := restartPolicy(s.Restart)
	return object{
		"PortBindings": bindings, "PublishAllPorts": s.PublishAll, "NetworkMode": s.NetworkMode, "Links": s.Links,
		"Dns": s.DNS, "DnsSearch": s.DNSSearch, "DnsOptions": s.DNSOptions, "ExtraHosts": s.ExtraHosts,
		"Binds":       slices.DeleteFunc(slices.Clone(s.Binds), func(bind string) bool { return !strings.Contains(bind, ":") }),
		"VolumesFrom": s.VolumesFrom, "VolumeDriver": s.VolumeDriver, "Tmpfs": s.Tmpfs, "ReadonlyRootfs": s.ReadOnly,
		"Devices": devices(s.Devices), "RestartPolicy": restart, "AutoRemove": s.AutoRemove, "Init": unlessZero(s.Init),
		"Privileged": s.Privileged, "CapAdd": s.CapAdd, "CapDrop": s.CapDrop, "SecurityOpt": s.SecurityOpt, "GroupAdd": s.GroupAdd,
		"UsernsMode": s.UsernsMode, "PidMode": s.PidMode, "IpcMode": s.IpcMode, "Sysctls": s.Sysctls.Map(), "Ulimits": limits,
		"Memory": s.Memory, "MemorySwap": s.MemorySwap, "ShmSize": s.ShmSize, "CpuShares": s.CPUShares, "CpuPeriod": s.CPUPeriod,
		"CpuQuota": s.CPUQuota, "CpusetCpus": s.CPUs, "PidsLimit": unlessZero(s.PidsLimit),
		"BlkioWeight": s.BlkioWeight, "MemorySwappiness": s.Swappiness, "OomKillDisable": unlessZero(s.NoOOMKill), "OomScoreAdj": s.OOMScore,
		"LogConfig": object{"Type": s.LogDriver, "Config": s.LogOptions.Map()},
	}, errors.Join(portErr, limitErr, restartErr)
}

// unlessZero leaves a setting to the daemon's own default.
func unlessZero[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

// plain returns v as JSON, or "" if it is empty in any of the ways that the daemon has.
func plain(v any) string {
	data, _ := json.Marshal(v) // It came from JSON, or from the settings above.
	if slices.Contains([]string{"null", `""`, "false", "0", "[]", "{}"}, string(data)) {
		return ""
	}
	return string(data)
}

// reread returns v in another shape that has the same JSON, or that shape's zero.
func reread[T any](v any) (shaped T) {
	_ = json.Unmarshal([]byte(plain(v)), &shaped)
	return shaped
}

func texts(v any) []string { return reread[[]string](v) }

// differing returns the keys for which a container does not have what is wanted.
func differing(have, want object) (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if !meets(key, have[key], want[key]) {
			keys = append(keys, key)
		}
	}
	return keys
}

// meets allows for what the daemon adds to a setting, and for how it spells one.
func meets(key string, have, want any) bool {
	switch key {
	case "Hostname", "Domainname", "IpcMode", "ShmSize", "MemorySwap":
		return plain(want) == "" || plain(have) == plain(want)
	case "Env", "Binds", "CapAdd", "CapDrop", "Links", "ExtraHosts", "VolumesFrom", "GroupAdd":
		return slices.Equal(members(key, have), members(key, want))
	case "ExposedPorts", "Volumes", "Ulimits", "SecurityOpt":
		has := members(key, have)
		return !slices.ContainsFunc(members(key, want), func(member string) bool { return !slices.Contains(has, member) })
	case "MemorySwappiness": // 0 is a value here, and the command docker writes -1 for none.
		wanted := want.(*int)
		return wanted == nil && (have == nil || have == -1.0) || wanted != nil && have == float64(*wanted)
	case "NetworkMode":
		mode := func(v any) string { return strings.Replace(cmp.Or(plain(v), `"default"`), `"bridge"`, `"default"`, 1) }
		return mode(have) == mode(want)
	case "RestartPolicy":
		return strings.Replace(plain(have), `""`, `"no"`, 1) == plain(want)
	case "LogConfig":
		type log struct {
			Type   string
			Config map[string]string
		}
		has, wants := reread[log](have), reread[log](want)
		return (wants.Type == "" || wants.Type == has.Type) && includes(has.Config, wants.Config)
	}
	return plain(have) == plain(want)
}

// members returns those of a setting whose order does not count, each in one spelling.
func members(key string, v any) []string {
	all := slices.Collect(maps.Keys(reread[object](v)))
	for _, item := range reread[[]any](v) {
		text, isText := item.(string)
		switch {
		case !isText:
			text = plain(item)
		case key == "Links": // The daemon says /db:/web/alias.
			name, alias, _ := strings.Cut(text, ":")
			text = path.Base(name) + ":" + path.Base(cmp.Or(alias, name))
		case key == "Binds":
			text = strings.TrimSuffix(text, ":rw")
		case key == "CapAdd" || key == "CapDrop":
			text = strings.TrimPrefix(strings.ToUpper(text), "CAP_")
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

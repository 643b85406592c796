// Package status tells how a node is doing: its load, memory, disks and processes.
package status

import (
	"context"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/lines"
)

// Functions returns the status, disk and ps functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("status.uptime", "Tell how long the node has been up.", uptime),
		fromProc("status.loadavg", "Return the load over 1, 5 and 15 minutes.", "loadavg", loadavg),
		fromProc("status.meminfo", "Return the figures of /proc/meminfo.", "meminfo", meminfo),
		fromProc("status.cpuinfo", "Describe the last CPU of /proc/cpuinfo.", "cpuinfo", cpuinfo),
		fromProc("status.cpustats", "Return the counters of /proc/stat.", "stat", cpustats),
		fromProc("status.vmstats", "Return the counters of /proc/vmstat.", "vmstat", vmstats),
		fromProc("status.diskstats", "Return the counters of each block device.", "diskstats", diskstats),
		fromProc("status.netdev", "Return the counters of each interface.", "net/dev", netdev),
		fromProc("status.netstats", "Return the counters of /proc/net/netstat.", "net/netstat", netstats),
		function.Reads("status.all_status", "Return what most other functions of status do, each under its name.", allStatus),
		fromProc("status.version", "Return the kernel's description of itself.", "version", func(text []string) any { return strings.Join(text, "\n") }),
		function.Reads("status.nproc", "Return how many CPUs the minion may use.", func(context.Context, *function.Env, struct{}) (any, error) {
			return runtime.NumCPU(), nil
		}),
		function.Reads("status.diskusage", "Return the total and the available bytes of file systems.", diskusage),
		function.Reads("disk.usage", "Describe each file system, as df does.", usage),
		function.Reads("disk.percent", "Tell how full each file system is, or one.", percent),
		function.Reads("status.procs", "Return the user and the command of each process.", procs),
		function.Reads("status.pid", "Return the IDs of the processes whose command matches, one on each line.", pid),
		function.Reads("ps.pgrep", "Return the IDs of the processes that match, or None.", pgrep),
	}
}

// fromProc defines a function that reads the lines of a file in /proc.
func fromProc(name, doc, file string, parse func([]string) any) function.Func {
	return function.Reads(name, doc, func(context.Context, *function.Env, struct{}) (any, error) {
		text, err := os.ReadFile("/proc/" + file)
		if err != nil {
			return nil, err
		}
		return parse(lines.Split(string(text))), nil
	})
}

func allStatus(ctx context.Context, env *function.Env, _ struct{}) (any, error) {
	all := value.NewDict()
	for name := range strings.FieldsSeq("cpuinfo cpustats diskstats diskusage loadavg meminfo netdev netstats uptime vmstats") {
		part, err := env.Call(ctx, "status."+name, nil, nil)
		if err != nil {
			return nil, err
		}
		all.Set(name, part)
	}
	return all, nil
}

// number returns text itself if that is none.
func number(text string) any {
	if whole, err := strconv.Atoi(text); err == nil {
		return whole
	} else if fraction, err := strconv.ParseFloat(text, 64); err == nil {
		return fraction
	}
	return text
}

// labelled pairs the words of names with fields, as far as both go.
func labelled(names string, fields []string) *value.Dict {
	figures := value.NewDict()
	for i, name := range strings.Fields(names) {
		if i < len(fields) {
			figures.Set(name, number(fields[i]))
		}
	}
	return figures
}

func uptime(context.Context, *function.Env, struct{}) (any, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	seconds := int(info.Uptime)
	since := time.Now().Add(-time.Duration(seconds) * time.Second).UTC()
	return value.NewDict("seconds", seconds, "since_iso", since.Format("2006-01-02T15:04:05.000000"), "since_t", int(since.Unix()),
		"days", seconds/86400, "time", strconv.Itoa(seconds%86400/3600)+":"+strconv.Itoa(seconds%3600/60)), err
}

func loadavg(text []string) any {
	return labelled("1-min 5-min 15-min", strings.Fields(strings.Join(text, " ")))
}

func meminfo(text []string) any {
	figures := value.NewDict()
	for _, line := range text {
		name, rest, _ := strings.Cut(line, ":")
		amount, unit, hasUnit := strings.Cut(strings.TrimSpace(rest), " ")
		figure := value.NewDict("value", amount)
		if hasUnit {
			figure.Set("unit", unit)
		}
		figures.Set(name, figure)
	}
	return figures
}

func cpuinfo(text []string) any {
	facts := value.NewDict()
	for _, line := range text {
		name, fact, found := strings.Cut(line, ":")
		if name = strings.TrimSpace(name); name == "flags" {
			facts.Set(name, value.ListOf(strings.Fields(fact)))
		} else if found {
			facts.Set(name, strings.TrimSpace(fact))
		}
	}
	return facts
}

func cpustats(text []string) any {
	counters := value.NewDict()
	for _, line := range text {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case fields[0] == "cpu":
			counters.Set("cpu", labelled("user nice system idle iowait irq softirq steal", fields[1:]))
		case fields[0] == "intr" || fields[0] == "softirq":
			each := value.NewList()
			for _, field := range fields[2:] {
				each.Append(number(field))
			}
			counters.Set(fields[0], value.NewDict("total", number(fields[1]), strings.Replace(fields[0], "intr", "irq", 1)+"s", each))
		default:
			counters.Set(fields[0], number(fields[1]))
		}
	}
	return counters
}

func vmstats(text []string) any {
	counters := value.NewDict()
	for _, line := range text {
		name, count, _ := strings.Cut(line, " ")
		counters.Set(name, number(count))
	}
	return counters
}

func diskstats(text []string) any {
	const names = `major minor device reads_issued reads_merged sectors_read ms_spent_reading writes_completed writes_merged
		sectors_written ms_spent_writing io_in_progress ms_spent_in_io weighted_ms_spent_in_io`
	devices := value.NewDict()
	for _, line := range text {
		counters := labelled(names, strings.Fields(line))
		devices.Set(counters.At("device"), counters)
	}
	return devices
}

func netdev(text []string) any {
	const names = `rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast
		tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed`
	interfaces := value.NewDict()
	for _, line := range text {
		if name, rest, found := strings.Cut(strings.TrimSpace(line), ":"); found {
			counters := labelled(names, strings.Fields(rest))
			counters.Set("iface", name)
			interfaces.Set(name, counters)
		}
	}
	return interfaces
}

// netstats reads pairs of lines, of which the first has the names.
func netstats(text []string) any {
	groups := value.NewDict()
	for i := 1; i < len(text); i += 2 {
		group, names, _ := strings.Cut(text[i-1], ":")
		_, counts, _ := strings.Cut(text[i], ":")
		groups.Set(group, labelled(names, strings.Fields(counts)))
	}
	return groups
}

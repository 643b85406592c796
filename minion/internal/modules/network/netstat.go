package network

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/lines"
)

func netstat(context.Context, *function.Env, struct{}) (any, error) {
	states := strings.Fields("UNKNOWN ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING SYN_RECV")
	sockets, programs := value.NewList(), programsBySocket()
	for _, protocol := range []string{"tcp", "tcp6", "udp", "udp6"} {
		table, err := lines.Read("/proc/net/" + protocol)
		if err != nil {
			return nil, err
		}
		for _, line := range table {
			fields := strings.Fields(line)
			if len(fields) < 10 || fields[0] == "sl" {
				continue
			}
			sending, received, _ := strings.Cut(fields[4], ":")
			socket := value.NewDict("proto", protocol, "recv-q", fmt.Sprint(fromHex(received)), "send-q", fmt.Sprint(fromHex(sending)),
				"local-address", socketAddress(fields[1]), "remote-address", socketAddress(fields[2]), "user", fields[7], "inode", fields[9], "program", "-")
			if number := fromHex(fields[3]); strings.HasPrefix(protocol, "tcp") && int(number) < len(states) {
				socket.Set("state", states[number])
			}
			if program, known := programs["socket:["+fields[9]+"]"]; known {
				socket.Set("program", program)
			}
			sockets.Append(socket)
		}
	}
	return sockets, nil
}

func fromHex(text string) uint32 {
	number, _ := strconv.ParseUint(text, 16, 32) // The kernel wrote it.
	return uint32(number)
}

// socketAddress reads ADDRESS:PORT in hex, where the address is words in the machine's own order.
func socketAddress(text string) string {
	words, port, _ := strings.Cut(text, ":")
	var octets []byte
	for ; len(words) >= 8; words = words[8:] {
		octets = binary.NativeEndian.AppendUint32(octets, fromHex(words[:8]))
	}
	address, _ := netip.AddrFromSlice(octets)
	if fromHex(port) == 0 {
		return address.String() + ":*"
	}
	return fmt.Sprintf("%s:%d", address, fromHex(port))
}

// programsBySocket returns PID/NAME for each that is open. A process that ends meanwhile is passed over.
func programsBySocket() map[string]string {
	programs := map[string]string{}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, "socket:") && programs[target] == "" {
			process := filepath.Dir(filepath.Dir(descriptor))
			name, _ := os.ReadFile(filepath.Join(process, "comm"))
			programs[target] = filepath.Base(process) + "/" + strings.TrimSpace(string(name))
		}
	}
	return programs
}

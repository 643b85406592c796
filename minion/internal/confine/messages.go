package confine

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// systemctl, ip and nft use one socket both to ask and to change, so it is each message that is judged.

const (
	changeNetwork  = "change the network's settings"
	changeFirewall = "change the firewall"
)

// inspected is how much of a message is read.
const inspected = 4096

func messageRules() []rule {
	return []rule{
		{unix.SYS_SENDTO, nil, func(c call) string { return c.send(c.args[1], c.args[2]) }},
		{unix.SYS_SENDMSG, nil, func(c call) string {
			const vectorOffset = 16 // in struct msghdr
			first := c.word(c.args[1] + vectorOffset)
			return c.send(c.word(first), c.word(first+8))
		}},
	}
}

func (c call) send(address, size uint64) string {
	message := c.memory(address, min(size, inspected))
	switch domain, protocol := c.socket(); {
	case domain == unix.AF_UNIX:
		if method := busMethod(message); method != "" && !onlyAsks(method) {
			return "call " + method + " over D-Bus"
		}
	case domain == unix.AF_NETLINK && protocol == unix.NETLINK_ROUTE && !isLinkProbe(message):
		// Each kind of object has four types of message: new, delete, get and set.
		const get = unix.RTM_GETLINK % 4
		if slices.ContainsFunc(netlinkTypes(message), func(t uint16) bool { return t >= unix.RTM_BASE && t%4 != get }) {
			return changeNetwork
		}
	case domain == unix.AF_NETLINK && protocol == unix.NETLINK_NETFILTER:
		// nftables takes changes only in a batch. An empty one is a probe.
		if types := netlinkTypes(message); len(types) > 1 && types[0] == unix.NFNL_MSG_BATCH_BEGIN && types[1] != unix.NFNL_MSG_BATCH_END {
			return changeFirewall
		}
	}
	return ""
}

// socket returns the kind of the socket that is the first argument, or zeros.
func (c call) socket() (domain, protocol int) {
	process, err := unix.PidfdOpen(c.field("status", "Tgid"), 0)
	if err != nil {
		return 0, 0
	}
	defer unix.Close(process)
	socket, err := unix.PidfdGetfd(process, c.integer(0), 0)
	if err != nil {
		return 0, 0
	}
	defer unix.Close(socket)
	domain, _ = unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	protocol, _ = unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	return domain, protocol
}

// isLinkProbe recognises the request to change no link, by which ip finds out what the kernel knows.
func isLinkProbe(message []byte) bool {
	const indexOffset = unix.NLMSG_HDRLEN + 4
	return len(message) == unix.NLMSG_HDRLEN+unix.SizeofIfInfomsg && netlinkTypes(message)[0] == unix.RTM_NEWLINK &&
		binary.NativeEndian.Uint32(message[indexOffset:]) == 0
}

func netlinkTypes(data []byte) (types []uint16) {
	for at := 0; at+unix.NLMSG_HDRLEN <= len(data); {
		types = append(types, binary.NativeEndian.Uint16(data[at+4:]))
		at += aligned(max(int(binary.NativeEndian.Uint32(data[at:])), unix.NLMSG_HDRLEN), 4)
	}
	return types
}

func aligned(offset, to int) int { return (offset + to - 1) / to * to }

// busMethod returns the method that a D-Bus message calls, or "" for any other data.
func busMethod(message []byte) string {
	const fieldsOffset, methodCall, version = 16, 1, 1
	if len(message) < fieldsOffset || message[0] != 'l' || message[1] != methodCall || message[3] != version {
		return ""
	}
	// Fields start at multiples of 8. This one is the code 3, the signature "s", a length and the name.
	for at := fieldsOffset; at+8 < len(message); at += 8 {
		if bytes.HasPrefix(message[at:], []byte("\x03\x01s\x00")) {
			name, _, _ := bytes.Cut(message[at+8:], []byte{0})
			return string(name)
		}
	}
	return ""
}

// onlyAsks goes by the custom of D-Bus services, since nothing declares which methods change things.
func onlyAsks(method string) bool {
	const verbs = "get list query lookup describe dump resolve introspect ping can has is " +
		"hello addmatch removematch namehasowner startservicebyname subscribe unsubscribe loadunit authorizeall"
	return slices.ContainsFunc(strings.Fields(verbs), func(verb string) bool {
		if len(method) < len(verb) || !strings.EqualFold(method[:len(verb)], verb) {
			return false
		}
		rest := method[len(verb):]
		return rest == "" || rest[0] < 'a' // So that Cancel is not Can.
	})
}

#!/bin/bash
# Usage: bash -s, with POD, PEER, DNS and QUERY in the environment. Prints what the pod with the address POD cannot reach.
# It enters the pod's network and uses only bash, so no image is needed.
inside() {
	nsenter "--net=$namespace" timeout 5 bash -c "$1" 2>&1
}

for namespace in /var/run/netns/* none; do
	nsenter "--net=$namespace" ip -o -4 address 2>/dev/null | grep -qF " inet $POD/" && break
done
if [[ $namespace == none ]]; then
	echo "has no network namespace in /var/run/netns"
	exit
fi

# Nothing listens there, so a refusal is the other pod's answer.
if [[ -n $PEER && $(inside ": </dev/tcp/$PEER/9") != *refused* ]]; then
	echo "does not reach the pod $PEER on another node"
	exit
fi

if [[ -n $DNS ]]; then
	# The fourth byte of the answer ends with its error, and the eighth counts its records.
	read -ra header < <(inside "exec 3<>/dev/udp/$DNS/53 && printf '$QUERY' | dd bs=512 iflag=fullblock status=none >&3 &&
		dd bs=512 count=1 status=none <&3 | od -An -tu1 -N8 | sed 's/^/answer/'")
	if [[ ${header[0]} != answer ]] || ((header[4] % 16 != 0 || header[8] == 0)); then
		echo "cannot look up the Service kubernetes at the DNS server $DNS"
	fi
fi

#!/bin/bash
# Usage, in the hub: guest.sh LAB_DIRECTORY NODE NUMBER SYSTEM KERNEL_ARGUMENTS PACKAGE_FILE...
# Makes a disk of SYSTEM, the node's directory files and the packages, and boots it in qemu.
set -euo pipefail
umask 022
lab=$1 name=$2 number=$3 system=$4 kernel_arguments=$5
shift 5
node=$lab/nodes/$name
root=$node/root

make_disk() {
	mkdir "$root" "$node/work"
	mount -t overlay overlay -o "lowerdir=$system,upperdir=$node/files,workdir=$node/work" "$root"
	cp "$@" "$root/tmp"
	chroot "$root" sh -c 'dpkg --install /tmp/*.deb && rm /tmp/*.deb'
	echo "$name" >"$root/etc/hostname"
	printf '127.0.0.1 localhost\n10.77.0.1 hub\n10.77.0.%s %s\n' "$number" "$name" >"$root/etc/hosts"
	rm -f "$root/etc/resolv.conf"
	echo 'nameserver 10.77.0.1' >"$root/etc/resolv.conf"
	tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"
	cat >"$root/etc/systemd/system/lab-network.service" <<-UNIT
		[Unit]
		Before=network.target

		[Service]
		Type=oneshot
		RemainAfterExit=yes
		ExecStart=modprobe --all virtio_pci virtio_net
		ExecStart=ip address add 10.77.0.$number/24 dev eth0
		ExecStart=ip link set eth0 up
		ExecStart=ip route add 10.96.0.0/12 dev eth0

		[Install]
		WantedBy=multi-user.target
	UNIT
	printf '[Service]\nStandardError=journal+console\n' | install -D -m 644 /dev/stdin "$root/etc/systemd/system/orch-minion.service.d/console.conf"
	chroot "$root" systemctl --quiet enable lab-network orch-minion
	mkfs.ext4 -q -d "$root" "$node/disk" 6G
	umount "$root"
}

# boot does a boot loader's part: it starts the kernel that the packages have linked to /vmlinuz.
boot() {
	local kernel
	kernel=$(debugfs -R 'stat /vmlinuz' "$node/disk" | grep -oP 'Fast link dest: "\K[^"]+')
	debugfs -R "dump /$kernel $node/kernel" "$node/disk"
	qemu-system-x86_64 -accel tcg -cpu Westmere -m 2048 -nodefaults -display none -serial stdio -no-reboot \
		-kernel "$node/kernel" -append "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet mitigations=off $kernel_arguments" \
		-drive "file=$node/disk,format=raw,cache=unsafe,if=none,id=disk" -device nvme,drive=disk,serial=lab \
		-netdev "tap,id=lab,ifname=node$number,script=no,downscript=no" \
		-device "virtio-net-pci,netdev=lab,romfile=,mac=$(printf '02:00:0a:4d:00:%02x' "$number")"
}

power() {
	while IFS=: read -r _ _ group; do
		[[ -e $group/cpu.shares ]] || continue
		mkdir "$group/$name"
		echo "$BASHPID" >"$group/$name/cgroup.procs"
	done <"$lab/cgroups"
	while true; do
		boot
	done
}

make_disk "$@"
ip tuntap add "node$number" mode tap
ip link set "node$number" master lab0 up
power </dev/null >>"$node/console.log" 2>&1 &

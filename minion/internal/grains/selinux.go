package grains

import "orch/internal/salt/value"

// selinux leaves the grain out on a node that lacks SELinux's programs, as Salt does.
func (d *detector) selinux(grains *value.Dict) {
	if !d.exists("usr/sbin/selinuxenabled") {
		return
	}
	mode := "Disabled"
	if d.exists("etc/selinux/config") {
		switch d.text("sys/fs/selinux/enforce") {
		case "0":
			mode = "Permissive"
		case "1":
			mode = "Enforcing"
		}
	}
	grains.Set("selinux", value.NewDict("enabled", mode != "Disabled", "enforced", mode))
}

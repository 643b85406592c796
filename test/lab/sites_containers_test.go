//go:build lab && sites

package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSitesContainers(t *testing.T) {
	n := startSite(t, "docker.io", "docker-compose", "docker-registry", "busybox-static", "openssl")
	n.part("images", provesImages)
	n.part("containers", provesContainers)
	n.part("compose 1", provesCompose)
	n.sh("install -D /lab/sites/docker-compose /usr/libexec/docker/cli-plugins/docker-compose; docker compose version")
	n.part("compose 2", provesCompose)
	n.part("helm", provesHelm)
}

const labImage = "127.0.0.1:5000/lab"

// provesImages leaves labImage in the node's registry, with the tags 1 and 2.
func provesImages(n standalone) {
	n.sh(`mkdir /srv/image; cd /srv/image; cp /bin/busybox .; echo 1 >version
		printf '%s\n' 'FROM scratch' 'COPY . /' 'ENV OWN=image' 'LABEL from=image' 'STOPSIGNAL SIGKILL' 'CMD ["/busybox", "httpd", "-f"]' >Dockerfile
		sed -i '/^auth:/,/path:/d' /etc/docker/registry/config.yml; systemctl restart docker-registry`)
	const images = "docker images --format '{{.Repository}}:{{.Tag}}' | grep -v none | sort | xargs"
	n.converges(labImage+`: {docker_image.present: [tag: 1, build: /srv/image]}`, images, labImage+":1")
	assert.Empty(n.t, n.succeeds(labImage+`: {docker_image.present: [tag: 1, build: /srv/image, force: true]}`).changed())
	n.Await(n.t, time.Minute, "docker push "+labImage+":1")
	n.sh(`cd /srv/image; echo 2 >version; docker build -qt ` + labImage + `:2 .; docker push ` + labImage + `:2; docker save -o /srv/states/image.tar ` + labImage + `:2`)
	n.converges(`a: {docker_image.absent: [images: ['`+labImage+`:1', '`+labImage+`:2', other]]}`, images+"; echo -", "-")
	n.converges(`
		a: {docker_image.present: [name: '`+labImage+`:1']}
		loaded: {docker_image.present: [load: salt://image.tar]}`, images, labImage+":1 "+labImage+":2 loaded:latest")
	n.sh("docker rmi loaded " + labImage + ":2")
}

func provesContainers(n standalone) {
	const served = "sleep 0.3; curl -s 127.0.0.1:8080/version || echo -"
	web := func(tag, more string) string {
		return `web: {docker_container.running: [image: '` + labImage + `:` + tag + `', port_bindings: ['127.0.0.1:8080:80']` + more + `]}`
	}
	n.converges(`
		back: {docker_network.present: [subnet: 10.90.0.0/24, labels: [a=b]]}
		data: docker_volume.present
		db: {docker_container.running: [image: '`+labImage+`:1', volumes: /shared, restart_policy: 'no']}
		`+web("1", ""), served, "1")
	n.converges(web("2", ""), served, "2", "web", `{"replaced": ["Image"]}`)

	const much = `, environment: [A: 1, B=x=y], labels: {c: d}, command: /busybox httpd -f -v, user: 0, working_dir: /, hostname: h,
		binds: ['data:/data', '/etc/hostname:/name:ro'], volumes_from: [db], links: {db: store}, restart_policy: 'on-failure:3',
		networks: [back: [aliases: [www], ipv4_address: 10.90.0.9]], cap_add: [net_admin], cap_drop: MKNOD, extra_hosts: [far: 10.90.0.8],
		dns: 10.90.0.1, devices: [/dev/zero], ulimits: ['nofile=100:200'], mem_limit: 64m, shm_size: 8m, tmpfs: {/run: size=1m}, tty: true,
		sysctls: {net.core.somaxconn: 99}, security_opt: no-new-privileges, log_opt: {max-size: 1m}, stop_timeout: 1, ports: 90-91/udp,
		pids_limit: 50, cpu_shares: 100, group_add: 7, init: true, read_only: true, interactive: true,
		oom_score_adj: 100, domainname: [example.org], skip_translate: ports`
	const inside = "docker exec web /busybox sh -c 'echo $A $B $OWN $(ulimit -n); /busybox cat /name; /busybox grep -c -e store -e far -e 10.90.0.9 /etc/hosts'"
	n.converges(web("2", much), inside, "1 x=y image 100\nn1\n3")
	n.refuses(web("2", ", networks: [other]"), "there is no network other")
	n.refuses(web("2", ", mem_limit: 1k"), "emory")
	n.refuses(web("2", ", skip_translate: true"), "only ports can be left untranslated")
	assert.Equal(n.t, "2\ndb web", n.sh(served+"; docker ps -a --format '{{.Names}}' | sort | xargs"), "a container that is refused replaces none")
	n.refuses(`back: {docker_network.present: [internal: true]}`, "while containers use it")
	n.converges(web("2", ""), "docker exec web /busybox sh -c 'echo $A$OWN'", "image")
	provesSaltsSpellings(n)

	id := n.sh("docker ps -qf name=web")
	n.succeeds("a: test.succeed_with_changes\n" + web("2", ", watch: [a], watch_action: SIGCONT"))
	assert.Equal(n.t, id, n.sh("docker ps -qf name=web"))
	n.succeeds("a: test.succeed_with_changes\n" + web("2", ", watch: [a]"))
	assert.NotEqual(n.t, id, n.sh("docker ps -qf name=web"))
	n.refuses(`web: docker_container.absent`, "is running")
	n.converges(`web: docker_container.stopped`, served, "-")
	n.converges(web("2", ""), served, "2", "web", `{"state": {"old": "exited", "new": "running"}}`)
	n.converges(web("2", ", auto_remove: true, network_mode: back"), "docker inspect -f '{{.HostConfig.NetworkMode}}' web", "back")

	n.sh("docker run -d --name own -e A=1 -v /srv:/srv --restart unless-stopped " + labImage + ":1")
	assert.Empty(n.t, n.succeeds(`own: {docker_container.running: [image: '`+labImage+`:1', environment: {A: 1}, binds: '/srv:/srv', restart_policy: unless-stopped]}`).changed(),
		"a container that another program made")
	n.converges(`
		back: docker_network.absent
		a: {docker_container.absent: [names: [web, db, own], force: true]}
		data: docker_volume.absent`, "(docker ps -q; docker network ls -qf name=back; docker volume ls -qf name=^data) | wc -l", "0")
}

// provesSaltsSpellings needs the network back with no container on it, and the container db.
func provesSaltsSpellings(n standalone) {
	other := func(more string) string {
		return `other: {docker_container.running: [image: '` + labImage + `:1', ` + more + `]}`
	}
	n.converges(other(`environment: 'A=1, B=2', labels: 'c,d=e', binds: '/etc/hostname:/a:ro,/etc/hostname:/b', port_bindings: [80: 8081]`),
		`sleep 0.3; curl -s 127.0.0.1:8081/version; docker exec other /busybox sh -c 'echo $A $B; /busybox cat /a /b'; docker inspect -f '{{.Config.Labels.d}}' other`,
		"1\n1 2\nn1\nn1\ne")
	n.refuses(other(`volumes: ['/srv:/srv']`), "give SOURCE:TARGET in binds")
	for _, name := range []string{"db", "web"} {
		n.converges(other(`command: /busybox sleep 1000, pid_mode: 'container:`+name+`', network_mode: 'container:`+name+`'`),
			`[ "$(docker inspect -f '{{.HostConfig.NetworkMode}}' other)" = container:$(docker inspect -f '{{.Id}}' `+name+`) ] && echo shared`, "shared")
	}
	n.succeeds(other("network_mode: back") + "\nb: {docker_container.stopped: [name: other]}")
	n.refuses(`back: {docker_network.present: [internal: true]}`, "while containers use it")
	n.sh("docker rm other")
}

func provesCompose(n standalone) {
	compose := func(verb string, words ...string) string {
		return n.Run(n.t, localCall(append([]string{"dockercompose." + verb, "/srv/shop"}, words...)...)...)
	}
	const status = "docker ps -a --filter label=com.docker.compose.project=shop --format '{{.Image}} {{.State}}' | sort | xargs"
	n.succeeds(`a: {module.run: [dockercompose.create: [/srv/shop, "# mine\nservices:\n  web: {image: '` + labImage + `:1'}\n"]]}`)
	compose("service_create", "db", "{image: '"+labImage+":1'}")
	compose("service_set_tag", "db", "2")
	for _, refused := range [][]string{{"service_create", "/srv/shop", "db", "{image: other}"}, {"service_upsert", "/srv/shop", "db", "{imaeg: x}"}, {"up", "/srv/none"}} {
		assert.NotZero(n.t, n.Try(n.t, localCall(append([]string{"dockercompose." + refused[0]}, refused[1:]...)...)...).Code, refused)
	}
	assert.Contains(n.t, compose("get"), "# mine")
	for _, step := range []struct{ verb, state string }{
		{"pull", ""}, {"build", ""}, {"up", "running"}, {"pause", "paused"}, {"unpause", "running"}, {"stop", "exited"}, {"start", "running"}, {"restart", "running"},
	} {
		compose(step.verb)
		if step.state != "" {
			assert.Equal(n.t, labImage+":1 "+step.state+" "+labImage+":2 "+step.state, n.sh(status), step.verb)
		}
	}
	assert.Contains(n.t, compose("ps"), `"state": "running"`)
	compose("kill", "[db]")
	n.Await(n.t, time.Minute, status+" | grep exited")
	compose("rm")
	assert.Equal(n.t, labImage+":1 running", n.sh(status))
	compose("service_remove", "db")
	assert.NotContains(n.t, compose("get"), "db")
	n.sh("cd /srv/shop; docker-compose down; rm -r /srv/shop")
}

// startAPIServer gives helm a Kubernetes API to talk to, which is all that it needs.
func startAPIServer(n standalone) {
	const version = "1.34.3"
	_, err := output(exec.CommandContext(n.t.Context(), "bash", n.lab.path("scripts", "kubernetes.sh"), n.lab.dir, version))
	require.NoError(n.t, err)
	require.NoError(n.t, os.Link(filepath.Join(Cache(), "kubernetes-build", version, "bin", "kube-apiserver"), filepath.Join(n.lab.Share(), "kube-apiserver")))
	n.sh(`ln -s /lab/assets/kubernetes/{helm,` + version + `/kubectl} /usr/bin; cd /srv; openssl genrsa -out signing.key; echo t0ken,a,a,system:masters >tokens
		systemd-run -q /lab/assets/kubernetes/etcd --data-dir /tmp/etcd --unsafe-no-fsync
		systemd-run -q /lab/share/kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir /tmp/certs --token-auth-file /srv/tokens \
			--advertise-address ` + n.Address() + ` --service-account-{signing-,}key-file=/srv/signing.key --service-account-issuer https://lab.invalid
		export KUBECONFIG=/srv/kubeconfig
		kubectl config set-cluster lab --server https://127.0.0.1:6443 --insecure-skip-tls-verify; kubectl config set-credentials a --token t0ken
		kubectl config set-context lab --cluster lab --user a; kubectl config use-context lab`)
	n.Await(n.t, 3*time.Minute, "kubectl --kubeconfig /srv/kubeconfig get namespace default")
}

const buildCharts = `mkdir -p /srv/chart/templates /srv/charts; cd /srv/chart; echo 'word: usual' >values.yaml
	echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {text: "{{ .Chart.Version }} {{ .Values.word }}"}}' >templates/a.yaml
	for v in 1.0.0 2.0.0; do printf 'apiVersion: v2\nname: shop\nversion: %s\n' $v >Chart.yaml; helm package . -d /srv/charts; done
	helm repo index /srv/charts`

func provesHelm(n standalone) {
	startAPIServer(n)
	n.sh(buildCharts)
	n.serve("8004", "/srv/charts")
	const repositories = "helm repo list 2>/dev/null | awk 'NR > 1 { print $1 }' | xargs"
	n.converges(`a: {helm.repo_managed: [present: [{name: old, url: 'http://127.0.0.1:8004'}]]}`, repositories, "old")
	n.servePrivately()
	closed := `a: {helm.repo_managed: [present: [{name: lab, url: '` + private + `/charts'}], prune: true, repo_update: true]}`
	n.sends(closed, "helm")
	assert.Equal(n.t, "lab", n.sh(repositories))
	n.sh("sed -i s/s3cret/older/ /root/.config/helm/repositories.yaml")
	n.sends(closed, "helm")
	assert.Empty(n.t, n.succeeds(closed+"\nb: helm.repo_updated").changed())

	const where = "namespace: shop, kvflags: {kubeconfig: /srv/kubeconfig}"
	const text = "kubectl --kubeconfig /srv/kubeconfig -n shop get configmap web -o jsonpath={.data.text} || echo -"
	release := func(more string) string {
		return `web: {helm.release_present: [flags: [create-namespace], ` + where + `, ` + more + `]}`
	}
	n.converges(release("chart: lab/shop, version: 1.0.0"), text, "1.0.0 usual")
	n.converges(release("chart: lab/shop, set: ['word=own,count=1']"), text, "2.0.0 own",
		"web", `{"chart": {"old": "shop-1.0.0", "new": "shop-2.0.0"}, "values": "changed"}`)
	n.converges(release("chart: lab/shop"), text, "2.0.0 usual")
	n.sh("sed -i 's/}} {{/}}-{{/' /srv/chart/templates/a.yaml")
	n.converges(release("chart: /srv/chart"), text, "2.0.0-usual", "web", `{"manifest": "changed"}`)
	n.Write(n.t, "/srv/orch/pillar/top.sls", "base: {'*': [a]}", 0o600)
	n.Write(n.t, "/srv/orch/pillar/a.sls", "word: !secret s3cret-word", 0o600)
	n.hides("s3cret", release("chart: lab/shop, set: 'count=1,word={{ pillar.word }}'"), "helm")
	assert.Equal(n.t, "2.0.0 s3cret-word", n.sh(text))
	provesHelmsValues(n, release)
	n.converges(`web: {helm.release_absent: [`+where+`]}`, text, "-")
	n.sh("systemctl stop private")
	n.refuses(`a: helm.repo_updated`, "127.0.0.1:8009")
}

// provesHelmsValues has helm read the same settings from its own command line, and finds nothing left to change.
func provesHelmsValues(n standalone, release func(more string) string) {
	const settings = `word=s3cret\,x=y,n=1000000,zero=007,on=True,none=null,empty=,a\.b.c=s3cret,list={s3cret,2,,b},hosts[1].name=s3cret,twice=a,twice=2`
	n.sh(`rm -r /srv/orch/pillar; echo 'hosts: [{name: first}, {port: 1}]' >/srv/values.yaml`)
	sls := release(`chart: lab/shop, values: '` + private + `/values.yaml', set: '` + settings + `'`)
	sls = strings.Replace(sls, "kvflags: {", "kvflags: {set-string: 'digits=12,secret=s3cret', ", 1)
	n.sends(sls, "helm")
	const helm = "helm --kubeconfig /srv/kubeconfig -n shop "
	ours := n.sh(helm + "get values web -o json")
	n.sh(helm + `upgrade web lab/shop --values /srv/values.yaml --set '` + settings + `' --set-string digits=12,secret=s3cret`)
	assert.Equal(n.t, n.sh(helm+"get values web -o json"), ours)
	assert.Empty(n.t, n.succeeds(sls).changed())
	n.refuses(release("chart: '"+private+"/charts/shop-1.0.0.tgz'"), "would be on a command line")
}

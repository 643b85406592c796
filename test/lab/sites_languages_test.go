//go:build lab && sites

package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSitesLanguages(t *testing.T) {
	n := startSite(t, "busybox-static", "git", "python3")
	n.servePrivately()
	n.sh("useradd --create-home app")
	n.part("pip", provesPip)
	n.part("npm", provesNpm)
	n.part("gem", provesGem)
	n.part("git", provesGit)
	n.part("hg", provesMercurial)
}

// buildWheels offers lab_one in 1.0 and 2.0, and lab_two in 1.0, which needs lab_one.
const buildWheels = `mkdir -p /srv/wheels; cd "$(mktemp -d)"
	wheel() {
		mkdir $1-$2.dist-info; echo "print('$2')" >$1.py
		printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n%b' $1 $2 "${3:-}" >$1-$2.dist-info/METADATA
		printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$1-$2.dist-info/WHEEL
		echo "$1.py,," >$1-$2.dist-info/RECORD
		python3 -m zipfile -c /srv/wheels/$1-$2-py3-none-any.whl $1.py $1-$2.dist-info
	}
	wheel lab_one 1.0; wheel lab_one 2.0; wheel lab_two 1.0 'Requires-Dist: lab-one\n'
	mkdir /srv/source; cd /srv/source; echo "print('first')" >own.py
	echo "from setuptools import setup; setup(name='own', version='1', py_modules=['own'])" >setup.py
	git init -q; git add .; git -c user.name=a -c user.email=a@example.test commit -qm one; git tag v1; chown -R app .`

func provesPip(n standalone) {
	n.Install(n.t, "python3-pip", "python3-venv", "virtualenv")
	n.sh(buildWheels)
	const local, in = "no_index: true, find_links: /srv/wheels", "bin_env: /home/app/env, user: app"
	const versions = "for m in lab_one lab_two own; do /home/app/env/bin/python -Bm $m || echo -; done | xargs"
	n.waits(`a: {pip.installed: [`+in+`]}`, "/home/app/env")
	n.Write(n.t, "/srv/states/requirements.txt", "# pinned\r\nLab.One == 1.0 # why\r\n", 0o600)
	n.converges(`/home/app/env: {virtualenv.managed: [user: app, requirements: salt://requirements.txt, `+local+`]}`, versions, "1.0 - -")
	n.converges(`a: {pip.installed: [pkgs: [lab-two, 'lab_one>=1,<2'], `+in+`, `+local+`]}`, versions, "1.0 1.0 -", "a", `{"lab_two==1.0": "Installed"}`)
	n.sh("rm -rf /home/app/.cache; echo 'lab-one; python_version > \"3\"' >/srv/more.txt")
	assert.Empty(n.t, n.apply(`a: {pip.installed: [requirements: /srv/more.txt, `+in+`, `+local+`]}`, "test=True").changed())
	upgrade := `lab-one: {pip.installed: [upgrade: true, no_cache_dir: true, ` + in + `, ` + local + `]}`
	n.converges(upgrade, versions, "2.0 1.0 -")
	assert.Equal(n.t, new(true), n.apply(upgrade, "test=True")["lab-one"].Result)
	n.refuses(`lab-one==3: {pip.installed: [`+in+`, `+local+`]}`, "No matching distribution")
	n.converges(`lab-two: {pip.removed: [`+in+`]}`, versions, "2.0 - -")

	const building = in + ", no_index: true, extra_args: [--no-build-isolation]"
	assert.Len(n.t, n.succeeds(`git+file:///srv/source@v1: {pip.installed: [`+building+`]}`).changed(), 1)
	assert.Equal(n.t, new(true), n.apply(`a: {pip.installed: [name: 'git+file:///srv/source@v1#egg=own', `+building+`]}`, "test=True")["a"].Result)
	n.sh(`echo "print('second')" >/srv/source/own.py`)
	assert.Len(n.t, n.succeeds(`/srv/source: {pip.installed: [`+building+`]}`).changed(), 1, "other code under the same version")
	assert.Empty(n.t, n.succeeds(`/srv/source: {pip.installed: [`+building+`]}`).changed())
	assert.Equal(n.t, "2.0 - second", n.sh(versions))

	n.sh("cp -r /srv/source/.git /srv/own.git")
	fromGit := `a: {pip.installed: [name: 'git+` + private + `/own.git@v1#egg=own', ` + building + `]}`
	n.succeeds(`own: {pip.removed: [` + in + `]}`)
	n.sends(fromGit, "git")
	assert.Equal(n.t, "2.0 - first", n.sh(versions))
	assert.Equal(n.t, new(true), n.apply(fromGit, "test=True")["a"].Result)
	n.refuses(`a: {pip.installed: [extra_args: [--index-url: '`+private+`']]}`, "would be on a command line")

	n.sh(`mkdir -p /srv/index/lab-one; cd /srv/index/lab-one; cp /srv/wheels/lab_one-2* .; echo "<a href='$(echo *.whl)'>x</a>" >index.html`)
	n.sends(`lab-one: {pip.installed: [index_url: '`+private+`/index', extra_args: [--break-system-packages]]}`, "python3")
	assert.Equal(n.t, "2.0", n.sh("python3 -m lab_one"))
	n.refuses(`wheel: {pip.removed: [env_vars: {PIP_BREAK_SYSTEM_PACKAGES: 1}]}`, "left wheel in place")
	n.converges(`/srv/plain: {virtualenv.managed: [venv_bin: venv, system_site_packages: true]}`, "/srv/plain/bin/python -Bm lab_one", "2.0")
}

const buildRegistry = `mkdir -p /srv/npm; cd "$(mktemp -d)"; mkdir package; versions=
	for v in 1.0.0 2.0.0; do
		echo '{"name": "lab-one", "version": "'$v'"}' >package/package.json; tar -czf /srv/npm/$v.tgz package
		versions+=${versions:+,}'"'$v'": {"name": "lab-one", "version": "'$v'", "dist": {"tarball": "http://127.0.0.1:8002/'$v'.tgz"}}'
	done
	echo '{"name": "lab-one", "dist-tags": {"latest": "2.0.0"}, "versions": {'"$versions"'}}' >/srv/npm/lab-one
	install -d -o app /srv/project /srv/cloned
	echo '{"dependencies": {"lab-one": "^1"}}' >/srv/cloned/package.json; echo registry=http://127.0.0.1:8002 >/srv/cloned/.npmrc`

func provesNpm(n standalone) {
	n.Install(n.t, "npm")
	n.sh(buildRegistry)
	n.serve("8002", "/srv/npm")
	const from = "registry: 'http://127.0.0.1:8002'"
	version := func(dir string) string {
		return "grep -o '[0-9.]\\{5\\}' " + dir + "/node_modules/lab-one/package.json || echo -"
	}
	n.converges(`lab-one@1.0.0: {npm.installed: [`+from+`]}`, version("/usr/local/lib"), "1.0.0", "lab-one@1.0.0", versionChange("lab-one", "", "1.0.0"))
	assert.Empty(n.t, n.succeeds(`a: {npm.installed: [pkgs: [lab-one, lab-one@^1], `+from+`]}`).changed())
	n.converges(`lab-one@latest: {npm.installed: [`+from+`]}`, version("/usr/local/lib"), "2.0.0")
	n.converges(`lab-one: npm.removed`, version("/usr/local/lib"), "-")
	n.refuses(`lab-one@3: {npm.installed: [`+from+`]}`, "No matching version")
	n.converges(`lab-one@<2: {npm.installed: [dir: /srv/project, user: app, `+from+`]}`, version("/srv/project"), "1.0.0")
	n.converges(`/srv/cloned: {npm.bootstrap: [user: app]}`, version("/srv/cloned"), "1.0.0")

	n.sends(`a: {npm.installed: [name: '`+private+`/npm/2.0.0.tgz']}`, "npm")
	assert.Equal(n.t, "2.0.0", n.sh(version("/usr/local/lib")))
	n.sh(`git init -q /srv/lab; cd /srv/lab; echo '{"name": "lab-one", "version": "3.0.0"}' >package.json
		git add .; git -c user.name=a -c user.email=a@example.test commit -qm one; mv .git /srv/lab.git`)
	n.sends(`a: {npm.installed: [name: 'git+`+private+`/lab.git', dir: /srv/project, user: app]}`, "npm", "git")
	assert.Equal(n.t, "3.0.0", n.sh(version("/srv/project")))
	n.refuses(`/srv/lab: npm.removed`, "give the package's name")
}

const buildGems = `mkdir -p /srv/gems/gems; cd "$(mktemp -d)"; touch a.rb
	for v in 1.0 2.0; do
		echo "Gem::Specification.new { |s| s.name = 'lab-one'; s.version = '$v'; s.summary = 'a'; s.authors = ['a']; s.files = ['a.rb'] }" >a.gemspec
		gem build --silent a.gemspec --output /srv/gems/gems/lab-one-$v.gem 2>/dev/null
	done
	gem generate_index --silent --directory /srv/gems`

func provesGem(n standalone) {
	n.Install(n.t, "ruby")
	n.sh(buildGems)
	n.serve("8003", "/srv/gems")
	const versions = "gem list --exact lab-one | grep lab || echo -"
	n.converges(`lab-one: {gem.installed: [version: '~> 1.0', source: 'http://127.0.0.1:8003']}`, versions, "lab-one (1.0)")
	n.sends(`lab-one: {gem.installed: [version: 2.0, source: '`+private+`/gems/']}`, "gem")
	assert.Equal(n.t, "lab-one (2.0, 1.0)", n.sh(versions))
	n.converges(`lab-one: gem.removed`, versions, "-")
	n.refuses(`json: gem.removed`, "left json in place")
}

func provesGit(n standalone) {
	n.sh(`runuser -u app -- sh -ec 'cd; git init -q -b main origin; cd origin
		git -c user.name=a -c user.email=a@example.test commit -qm one --allow-empty; git branch next; git tag v1'`)
	const clone, head = `a: {git.cloned: [name: /home/app/origin, target: /home/app/copy, user: app`, "cat /home/app/copy/.git/HEAD"
	n.converges(clone+`]}`, head, "ref: refs/heads/main")
	n.converges(clone+`, branch: next]}`, head, "ref: refs/heads/next")
	n.returns(`"next"`, "git.current_branch", "/home/app/copy", "user=app")
	assert.Empty(n.t, n.succeeds(clone+`, branch: v1]}`).changed())
	n.refuses(`a: {git.cloned: [name: /home/app/origin, target: /etc]}`, "not empty")

	const settings = "grep -hE 'name|url = x' /home/app/.gitconfig /home/app/copy/.git/config | xargs"
	n.converges(`
		user.name: {git.config_set: [value: -A B, global: true, user: app]}
		remote.x.url: {git.config_set: [multivar: [x1, x2], repo: /home/app/copy, user: app]}`, settings, "name = -A B url = x1 url = x2")
	n.refuses(`remote.x.url: {git.config_unset: [repo: /home/app/copy, user: app]}`, "set all")
	n.converges(`
		user.*: {git.config_unset: [global: true, user: app]}
		remote.x.url: {git.config_unset: [value_regex: 1$, repo: /home/app/copy, user: app]}`, settings, "url = x2")
}

func provesMercurial(n standalone) {
	commit := func(text string) { n.sh("cd /srv/hg; echo " + text + " >a; hg commit -qA -u a -m " + text) }
	n.Install(n.t, "mercurial")
	n.sh("hg init /srv/hg")
	commit("one")
	n.converges(`/srv/hg: {hg.latest: [target: /srv/copy]}`, "cat /srv/copy/a", "one")
	commit("two")
	n.sh("echo mine >/srv/copy/a")
	n.refuses(`/srv/hg: {hg.latest: [target: /srv/copy]}`, "uncommitted changes")
	n.converges(`/srv/hg: {hg.latest: [target: /srv/copy, clean: true]}`, "cat /srv/copy/a", "two")
	for _, text := range []string{"three", "four"} {
		commit(text)
		n.sends(`a: {hg.latest: [name: '`+private+`/hg', target: /home/app/hg, user: app]}`, "hg")
		assert.Equal(n.t, text, n.sh("cat /home/app/hg/a"))
	}
}

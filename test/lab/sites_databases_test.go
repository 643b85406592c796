//go:build lab && sites

package lab

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSitesDatabases(t *testing.T) {
	n := startSite(t, "postgresql", "mariadb-server")
	n.part("postgres roles", provesPostgresRoles)
	n.part("postgres objects", provesPostgresObjects)
	n.part("postgres clusters", provesPostgresClusters)
	n.part("mariadb", provesMariaDB)
}

func psql(database, query string) string {
	return "cd /; runuser -u postgres -- psql -Atq " + database + " <<'END'\n" + query + "\nEND"
}

func provesPostgresRoles(n standalone) {
	logsIn := func(password string) string {
		return `PGPASSWORD="` + password + `" psql -h 127.0.0.1 -U "o'neil \"x\"" -Atc 'select 1' postgres`
	}
	const odd = `name: 'o''neil "x"'`
	n.converges(`a: {postgres_user.present: [`+odd+`, password: 'it''s \ :x;']}`, logsIn(`it's \ :x;`), "1", "a", `{"o'neil \"x\"": "Present"}`)
	n.converges(`a: {postgres_user.present: [`+odd+`, password: 'pässﬁ']}`, logsIn("pässﬁ"), "1", "a", `{"o'neil \"x\"": {"password": true}}`)
	n.converges(`
		staff: postgres_group.present
		app: {postgres_user.present: [password: one, encrypted: md5, createdb: true, inherit: false, groups: staff, valid_until: '2040-01-01']}`,
		psql("postgres", `SELECT rolname, rolcanlogin, rolcreatedb, rolinherit, left(rolpassword, 3), rolvaliduntil::date, pg_has_role(oid, 'staff', 'member')
			FROM pg_authid WHERE rolname IN ('app', 'staff') ORDER BY 1`), "app|t|t|f|md5|2040-01-01|t\nstaff|f|f|t|||t")
	assert.Empty(n.t, n.succeeds(`app: {postgres_user.present: [password: one]}`).changed(), "a hash that Salt made will do")
	assert.Empty(n.t, n.succeeds(`app: {postgres_user.present: [default_password: two]}`).changed())
	assert.Empty(n.t, n.succeeds(`app: {postgres_user.present: [password: '']}`).changed(), "an empty password removes none")
	n.converges(`app: {postgres_user.present: [password: false, createdb: false]}`,
		psql("postgres", `SELECT rolpassword IS NULL, rolcreatedb FROM pg_authid WHERE rolname = 'app'`), "t|f")

	n.succeeds(`admin: {postgres_user.present: [password: s3cret-one, createroles: true]}`)
	const remote = "db_host: 127.0.0.1, db_user: admin, db_password: s3cret-one"
	assert.Len(n.t, n.hides("s3cret", `far: {postgres_user.present: [password: s3cret-two, `+remote+`]}`, "psql").changed(), 1)
	n.refuses(`far: {postgres_user.present: [password: s3cret-two, `+remote+`]}`, "refresh_password")
	n.succeeds(`far: {postgres_user.present: [password: s3cret-two, refresh_password: true, ` + remote + `]}`)
	assert.Contains(n.t, n.hides("s3cret", `x: {postgres_user.present: [password: s3cret-two, superuser: true, `+remote+`]}`, "psql")["x"].Comment, "superuser")
	assert.NotContains(n.t, n.sh("cat /var/log/postgresql/*"), "s3cret")
	n.converges(`far: postgres_user.absent`, psql("postgres", `SELECT count(*) FROM pg_roles WHERE rolname IN ('far', 'x')`), "0")
	n.returns("true", "postgres.user_create", "made", "rolepassword=x", "createdb=True")
	n.returns(`[{"rolcreatedb": "t", "text": "a,\n\nb"}]`, "postgres.psql_query", `query="SELECT rolcreatedb, E'a,\\n\\nb' AS text FROM pg_roles WHERE rolname = 'made';"`)
	n.returns(`[{"nothing": ""}]`, "postgres.psql_query", "SELECT NULL AS nothing")
}

func provesPostgresObjects(n standalone) {
	n.sh("install -d -o postgres /srv/space")
	n.succeeds("owner: postgres_user.present\nreader: postgres_user.present\nreaders: postgres_group.present")
	const databases = `SELECT datname, pg_get_userbyid(datdba), spcname, spcoptions FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace WHERE datname = 'Shop=1'`
	n.converges(`
		fast: {postgres_tablespace.present: [directory: /srv/space, owner: owner, options: {seq_page_cost: 1.1}]}
		Shop=1: {postgres_database.present: [encoding: utf-8, template: template0, lc_collate: C, lc_ctype: C]}`,
		psql("postgres", databases), "Shop=1|postgres|pg_default|")
	n.converges(`
		fast: {postgres_tablespace.present: [directory: /srv/space, options: {seq_page_cost: 2}]}
		Shop=1: {postgres_database.present: [owner: owner, tablespace: fast]}`,
		psql("postgres", databases), "Shop=1|owner|fast|{seq_page_cost=2}", "Shop=1", `{"Shop=1": {"owner": "owner", "tablespace": "fast"}}`)
	n.refuses(`Shop=1: {postgres_database.present: [encoding: LATIN1]}`, "a dump and a restore")
	n.waits(`a: {postgres_schema.present: [dbname: shop]}`, `"shop" does not exist`)

	n.succeeds("shop: postgres_database.present")
	n.converges(`
		uuid-ossp: {postgres_schema.present: [dbname: shop, owner: owner]}
		b: {postgres_extension.present: [name: uuid-ossp, schema: uuid-ossp, maintenance_db: shop]}
		hstore: {postgres_extension.present: [ext_version: '1.7', maintenance_db: shop]}`,
		psql("shop", `SELECT extname, extversion, extnamespace::regnamespace FROM pg_extension WHERE extname <> 'plpgsql' ORDER BY 1`),
		"hstore|1.7|public\nuuid-ossp|1.1|\"uuid-ossp\"")
	n.converges(`hstore: {postgres_extension.present: [ext_version: '1.8', maintenance_db: shop]}`,
		psql("shop", `SELECT extversion FROM pg_extension WHERE extname = 'hstore'`), "1.8")

	n.sh(psql("shop", `CREATE TABLE "Or'ders" (id serial); CREATE TABLE items (); CREATE FUNCTION f(int) RETURNS int AS 'SELECT 1' LANGUAGE sql;`))
	const as = "name: reader, maintenance_db: shop"
	privileges := psql("shop", `SELECT has_table_privilege('reader', '"Or''ders"', 'INSERT WITH GRANT OPTION'), has_table_privilege('reader', 'items', 'SELECT'),
		has_sequence_privilege('reader', '"Or''ders_id_seq"', 'UPDATE'), has_database_privilege('reader', 'shop', 'CREATE'),
		has_schema_privilege('reader', 'uuid-ossp', 'USAGE'), pg_has_role('reader', 'readers', 'member'), has_function_privilege('reader', 'f(int)', 'EXECUTE')`)
	n.converges(`
		a: {postgres_privileges.present: [`+as+`, object_name: "Or'ders", object_type: table, privileges: [insert], grant_option: true]}
		b: {postgres_privileges.present: [`+as+`, object_name: ALL, object_type: table, privileges: [SELECT]]}
		c: {postgres_privileges.present: [`+as+`, object_name: "Or'ders_id_seq", object_type: sequence, privileges: [ALL]]}
		d: {postgres_privileges.present: [`+as+`, object_name: shop, object_type: database, privileges: 'CREATE,TEMP']}
		e: {postgres_privileges.present: [`+as+`, object_name: uuid-ossp, object_type: schema, privileges: USAGE]}
		f: {postgres_privileges.present: [`+as+`, object_name: readers, object_type: group]}
		g: {postgres_privileges.absent: [name: PUBLIC, maintenance_db: shop, object_name: f(int), object_type: function]}
		h: {postgres_privileges.present: [`+as+`, object_name: fast, object_type: tablespace, privileges: ALL]}
		i: {postgres_privileges.present: [`+as+`, object_name: plpgsql, object_type: language, privileges: ALL]}`,
		privileges, "t|t|t|t|t|t|f")
	n.converges(`
		a: {postgres_privileges.absent: [`+as+`, object_name: ALL, object_type: table]}
		b: {postgres_privileges.absent: [`+as+`, object_name: readers, object_type: group]}`, privileges, "f|f|t|t|t|f|f")
	n.waits(`a: {postgres_privileges.present: [`+as+`, object_name: none, object_type: table, privileges: SELECT]}`, "there is no table none")
	n.refuses(`a: {postgres_privileges.present: [`+as+`, object_name: items, object_type: table, privileges: 'SELECT ON x']}`, "no privilege")

	n.converges(`
		a: {postgres_extension.absent: [name: uuid-ossp, maintenance_db: shop]}
		b: {postgres_schema.absent: [name: uuid-ossp, dbname: shop]}
		Shop=1: postgres_database.absent
		fast: postgres_tablespace.absent`, "ls /srv/space | wc -l", "0")
}

func provesPostgresClusters(n standalone) {
	const clusters = "pg_lsclusters --no-header | awk '{ print $2, $3, $6 }'"
	n.converges(`
		main: {postgres_cluster.absent: [version: 15]}
		own: {postgres_cluster.present: [version: 15, port: 5444, datadir: /srv/own, locale: C.UTF-8, encoding: UTF8, data_checksums: true]}`,
		clusters, "own 5444 /srv/own")
	n.refuses(`own: {postgres_cluster.present: [version: 15, port: 5445]}`, "has the port 5444")
}

func provesMariaDB(n standalone) {
	query := func(text string) string { return "mariadb -Nr <<'END'\n" + text + "\nEND" }
	n.sh(query("SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'"))
	const charsets = "SELECT schema_name, default_collation_name FROM information_schema.schemata WHERE schema_name LIKE 'a%' ORDER BY 1"
	n.converges("'a`b': {mysql_database.present: [character_set: utf8]}\na_shop: {mysql_database.present: [character_set: '', collate: latin1_bin]}",
		query(charsets), "a_shop\tlatin1_bin\na`b\tutf8mb3_general_ci")
	n.converges("'a`b': mysql_database.absent\na_shop: {mysql_database.present: [character_set: utf8mb4, collate: utf8mb4_bin]}",
		query(charsets), "a_shop\tutf8mb4_bin")

	const odd = `name: 'o''n\eil', host: '%'`
	n.converges(`a: {mysql_user.present: [`+odd+`, password: 'it''s "#\ ü']}`, `mariadb -h 127.0.0.1 -u "o'n\eil" -p"it's \"#\ ü" -Ne 'select 1'`, "1")
	n.succeeds(`a: {mysql_grants.present: [grant: all, database: '*.*', user: 'o''n\eil', host: '%', grant_option: true]}`)
	const remote = `connection_host: 127.0.0.1, connection_user: 'o''n\eil', connection_pass: 'it''s "#\ ü'`
	assert.Len(n.t, n.hides("it's", `app: {mysql_user.present: [password: it's-too, `+remote+`]}`, "mariadb").changed(), 1)
	n.refuses(`app: {mysql_user.present: [password: a, connection_user: app, connection_pass: wrong]}`, "Access denied")
	n.refuses(`app: mysql_user.present`, "allow_passwordless")
	n.converges(`
		app: {mysql_user.present: [password_hash: '*667F407DE7C6AD07358FA38DAED7828A72014B4E']}
		daemon: {mysql_user.present: [allow_passwordless: true, unix_socket: true]}`,
		`mariadb -u app -pa -Ne 'select 1'; runuser -u daemon -- mariadb -Ne 'select 2'`, "1\n2")

	n.sh(query("CREATE TABLE a_shop.items (id int)"))
	grants := query("SET sql_mode = ''; SHOW GRANTS FOR app@localhost") + "\n"
	grants = "(" + grants + ") | sed 's/ TO .*localhost.//; s/ IDENTIFIED BY PASSWORD .[*0-9A-F]*.//' | LC_ALL=C sort"
	n.converges(`
		a: {mysql_grants.present: [grant: 'select, insert', database: a_shop.*, user: app]}
		b: {mysql_grants.present: [grant: all privileges, database: a_shop.items, user: app, grant_option: true]}
		c: {mysql_grants.present: [grant: replication client, database: '*.*', user: app, ssl_option: [SSL: true]]}
		d: {mysql_grants.present: [grant: select, database: 'b_%.*', escape: false, user: app]}`, grants,
		"GRANT ALL PRIVILEGES ON `a_shop`.`items` WITH GRANT OPTION\nGRANT BINLOG MONITOR ON *.* REQUIRE SSL\n"+
			"GRANT SELECT ON `b_%`.*\nGRANT SELECT, INSERT ON `a\\_shop`.*")
	n.converges(`
		a: {mysql_grants.absent: [grant: 'insert, delete', database: a_shop.*, user: app]}
		b: {mysql_grants.absent: [grant: all, database: a_shop.items, user: app, grant_option: true]}
		c: {mysql_grants.present: [grant: usage, database: '*.*', user: app, ssl_option: [SSL: true, SUBJECT: /CN=app]]}
		d: {mysql_grants.absent: [grant: all, database: 'b_%.*', escape: false, user: app]}`, grants,
		"GRANT BINLOG MONITOR ON *.* REQUIRE SUBJECT '/CN=app'\nGRANT SELECT ON `a\\_shop`.*")
	n.waits(`a: {mysql_grants.present: [grant: select, database: '*.*', user: nobody]}`, "there is no account")
	n.refuses(`a: {mysql_grants.present: [grant: 'select; drop', database: '*.*', user: app]}`, "not the name of a privilege")
	n.converges(`app: mysql_user.absent`, query("SELECT count(*) FROM mysql.user WHERE user = 'app'"), "0")
}

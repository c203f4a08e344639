import { execFile } from "node:child_process"
import { Readable } from "node:stream"
import { Deferred, Effect } from "effect"
import { describe, expect, test, vi } from "vitest"
import { logIn, one, patiently, send, serverless, transcript } from "./support/Clients.js"
import { account, mysqld } from "./support/Mysqld.js"
import { forFile, gateway, host, otherPrefix, prefix, routeTo } from "./support/Stage.js"

// Both doors are in one file so that they share one mysqld.
const db = await forFile(mysqld)
const route = routeTo(db.port)
const asleep = { route: routeTo(), woken: Effect.succeed(route) }

const cli = (port: number, password: string, ...args: Array<string>) =>
  new Promise<string>((resolve) => {
    const all = ["--no-defaults", `-h${host}`, `-P${port}`, "-N", ...args]
    execFile(db.cli, all, { env: { MYSQL_PWD: password } }, (_, out, error) => resolve(`${out}${error}`.trim()))
  })

describe("the MySQL door", () => {
  test("without TLS to the backend, a proof passes and a password never does", async () => {
    const [clear, secure] = [await gateway({ route, tenants: { backendTls: false } }), await gateway({ route })]
    const cipherAt = ({ port }) =>
      cli(port, account.password, `-u${account.user}`, "--ssl-mode=REQUIRED", "-e", "SHOW STATUS LIKE 'Ssl_cipher'")
    await db.root.query("FLUSH PRIVILEGES")
    expect(await cipherAt(clear)).toContain("must use mysql_native_password")
    expect([await cipherAt(secure), await cipherAt(clear)]).toEqual([
      expect.stringMatching(/^Ssl_cipher\tTLS/),
      "Ssl_cipher",
    ])
  })

  test("the mysql CLI wakes a tenant, and logs in by sha2's full path and then its fast one", async () => {
    const { port, wakes, caFile, log } = await gateway(asleep)
    await db.root.query("FLUSH PRIVILEGES")
    const args = [
      `-u${account.user}`,
      "--ssl-mode=VERIFY_IDENTITY",
      `--ssl-ca=${caFile}`,
      "--compression-algorithms=zlib,uncompressed",
      "app",
    ]
    for (const _ of ["full", "fast"])
      expect(await cli(port, account.password, ...args, "-e", "SELECT CURRENT_USER(), DATABASE()")).toBe(
        `${account.user}@%\tapp`,
      )
    expect(wakes).toEqual([[]])
    const entry = { audit: "connection", user: account.user, address: host, tenant: route.tenant, pod: "pod-0" }
    await expect
      .poll(() => log.filter(({ connection }) => connection === 1), patiently)
      .toMatchObject([
        { ...entry, message: "Connected" },
        { ...entry, message: "Disconnected" },
      ])
    expect(JSON.stringify(log)).not.toContain(account.password)
  })

  test("mysql2 runs text and prepared statements, and packets of more than one frame", async () => {
    const { port } = await gateway({ route })
    const connection = await logIn(port, account)
    expect(await one(connection, "SELECT ? + 1", [41])).toBe(42)
    expect(await one(connection, `SELECT LENGTH('${"\x11".repeat(17 << 20)}')`)).toBe(17 << 20)
    expect(await one(await logIn(port, { user: `${prefix}.open` }), "SELECT CURRENT_USER()")).toBe(`${prefix}.open@%`)
  })

  test("KILL with the greeting's id finds no session", async () => {
    const connection = await logIn((await gateway({ route })).port, account)
    await expect(db.root.query(`KILL ${connection.threadId}`)).rejects.toMatchObject({ code: "ER_NO_SUCH_THREAD" })
  })

  test("a change of user works within the tenant, and is refused beyond it although the password is right", async () => {
    const { port } = await gateway({ route })
    const connection = await logIn(port, account)
    await connection.changeUser({ ...account, user: `${prefix}.other.name`, database: "app" })
    expect(await one(connection, "SELECT CONCAT(CURRENT_USER(), DATABASE())")).toBe(`${prefix}.other.name@%app`)
    for (const change of [{ user: `${otherPrefix}.root` }, { user: "admin" }, { password: "wrong" }])
      await expect((await logIn(port, account)).changeUser({ ...account, ...change })).rejects.toMatchObject({
        errno: 1045,
      })
  })

  test("a file whose frames look like changes of user is loaded whole", async () => {
    const connection = await logIn((await gateway({ route })).port, { ...account, database: "app" })
    await connection.query("CREATE TEMPORARY TABLE lines_ (line TEXT)")
    const infileStreamFactory = () => Readable.from(Array.from({ length: 600 }, () => Buffer.from("\x11admin\n")))
    await connection.query({ sql: "LOAD DATA LOCAL INFILE 'x' INTO TABLE lines_", infileStreamFactory })
    expect(await one(connection, "SELECT COUNT(*) FROM lines_ WHERE line = '\x11admin'")).toBe(600)
    await expect(connection.changeUser({ ...account, user: "admin" })).rejects.toMatchObject({ errno: 1045 })
  })

  test("no TLS, no prefix and a spent quota are each told so, and wake nothing", async () => {
    const { port, wakes } = await gateway({ ...asleep, route: { ...asleep.route, quotaSpent: true } })
    const as = (...args: Array<string>) => cli(port, account.password, ...args, "-e", "SELECT 1")
    expect(await as(`-u${account.user}`, "--ssl-mode=DISABLED")).toMatch(
      /^ERROR 1105 \(HY000\): Connections using insecure transport/,
    )
    expect(await as("-uadmin")).toMatch(/^ERROR 1105 \(HY000\): Missing user name prefix/)
    expect(await as(`-u${account.user}`)).toMatch(/^ERROR 1105 \(HY000\): Due to the usage quota/)
    expect(wakes).toEqual([])
  })

  test("a missing password is denied, and is no malformed packet", async () => {
    const { port } = await gateway({ route })
    expect(await cli(port, "", `-u${account.user}`)).toMatch(/^ERROR 1045 \(28000\): .*using password: NO/)
    const denied = { errno: 1045, sqlState: "28000", message: expect.stringContaining("using password: NO") }
    await expect(logIn(port, { user: account.user })).rejects.toMatchObject(denied)
  })

  test.each([
    ["a wrong password", Buffer.from(`${"x".repeat(31)}\0`), 3],
    ["no password", Buffer.alloc(0), 2],
  ])("an unknown prefix gets the packets of %s", async (_, reply, count) => {
    const { port } = await gateway({ route })
    const packetsFor = async (name: string) =>
      (await transcript(port, `${name}.root`, reply)).map((packet) =>
        (packet[0] === 0xfe ? packet.fill("s", packet.length - 21, packet.length - 1) : packet)
          .toString("latin1")
          .replace(name, "PREFIX"),
      )
    const known = await packetsFor(prefix)
    expect(known).toHaveLength(count)
    expect(await packetsFor(otherPrefix)).toEqual(known)
  })

  test("max_connections counts the logged-in connections of both doors", async () => {
    const { port, httpPort } = await gateway({ route: { ...route, maxConnections: 2 } })
    const results = await Promise.allSettled([1, 2, 3, 4].map(() => logIn(port, account)))
    expect(results.flatMap((it) => (it.status === "rejected" ? it.reason.errno : []))).toEqual([1040, 1040])
    await expect(serverless(httpPort, account).execute("SELECT 1")).rejects.toMatchObject({ status: 429 })
    for (const result of results) if (result.status === "fulfilled") await result.value.end()
    await vi.waitFor(() => logIn(port, account), patiently)
  })

  test("on a leaving mysqld each boundary is found, and nothing is moved or disturbed", async () => {
    let leaving: Array<string> = []
    let polls = 0
    const { port, metric, caFile } = await gateway({
      route: routeTo(db.port, db.port),
      routes: {
        leaving: Effect.sync(() => {
          polls++
          return leaving
        }),
      },
      tenants: { limits: { leavingPoll: "10 millis" } },
    })
    const unsupported = () => metric('migrations_total{outcome="Unsupported"}')
    const options = { ...account, database: "app", multipleStatements: true }
    const [busy, open] = [await logIn(port, options), await logIn(port, options)]
    await busy.changeUser(options)
    await busy.query("CREATE TABLE stays (a TEXT); SELECT 1; SELECT REPEAT('a', 70000), NULL")
    await busy.query({
      sql: "LOAD DATA LOCAL INFILE 'a' INTO TABLE stays",
      infileStreamFactory: () => Readable.from([Buffer.from("a")]),
    })
    await expect(busy.query("SELECT 1; SELEC")).rejects.toMatchObject({ errno: 1064 })
    await Promise.all([one(busy, "SELECT ? + 1", [1]), busy.ping(), busy.query("INSERT INTO stays VALUES (1), (2)")])
    await open.query("BEGIN; SELECT * FROM stays")
    leaving = ["pod-0", "pod-1"]
    await expect.poll(unsupported, patiently).toBe(1)
    expect([await one(busy, "SELECT ROW_COUNT()"), await unsupported()]).toEqual([2, 1])
    await open.query("COMMIT")
    await expect.poll(unsupported, patiently).toBe(2)

    // The CLI takes results without EOF packets. It stays in its transaction until it has the lock.
    leaving = []
    await busy.query("DO GET_LOCK('stays', 0)")
    const script = "BEGIN; SELECT COUNT(*) FROM stays; DO GET_LOCK('stays', 600); COMMIT; SELECT 'still here'"
    const output = cli(port, account.password, `-u${account.user}`, `--ssl-ca=${caFile}`, "app", "-e", script)
    const waiting = "SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User lock'"
    await expect.poll(() => one(db.root, waiting), patiently).toBe(1)
    leaving = ["pod-0", "pod-1"]
    await expect.poll(() => polls, patiently).toBeGreaterThan(polls + 1)
    await busy.query("DO RELEASE_LOCK('stays')")
    expect([await output, await unsupported()]).toEqual(["3\nstill here", 3])
  })

  test("a drain takes nobody new, and lets connections and transactions finish", async () => {
    const { port, httpPort, probe, stop } = await gateway({ route, door: { drainTimeout: "10 minutes" } })
    const [connection, tx] = [await logIn(port, account), await serverless(httpPort, account).begin()]
    expect((await probe("/readyz")).status).toBe(200)
    expect(await (await probe("/metrics")).text()).toContain('infra_gateway_connections{door="mysql"} 1')
    const stopped = stop()
    await expect.poll(async () => (await probe("/readyz")).status, patiently).toBe(503)
    await expect(logIn(port, account)).rejects.toMatchObject({ code: "ECONNREFUSED" })
    await expect(serverless(httpPort, account).begin()).rejects.toMatchObject({ status: 503 })
    expect([await one(connection, "SELECT 1"), (await probe("/healthz")).status]).toEqual([1, 200])
    await Promise.all([tx.commit(), connection.end(), stopped])
  })
})

describe("the HTTP door", () => {
  const client = async (setup: Partial<Parameters<typeof gateway>[0]> = {}) =>
    serverless((await gateway({ route, ...setup })).httpPort, account)

  test("it shares a wake with the MySQL door", async () => {
    const gate = Effect.runSync(Deferred.make<void>())
    const { port, httpPort, wakes } = await gateway({ ...asleep, woken: Effect.as(gate, route) })
    const both = Promise.all([serverless(httpPort, account).execute("SELECT 1 AS a"), logIn(port, account)])
    await expect.poll(() => wakes.length, patiently).toBe(1)
    Effect.runSync(Deferred.succeed(gate, undefined))
    expect([(await both)[0], wakes.length]).toEqual([[{ a: "1" }], 1])
  })

  test("each type has the name and the form that the client decodes", async () => {
    const bytes = Uint8Array.of(0, 255)
    const cases: ReadonlyArray<readonly [string, string, string, unknown]> = [
      ["TINYINT", "-1", "TINYINT", -1],
      ["INT UNSIGNED", "4294967295", "UNSIGNED INT", 4294967295],
      ["BIGINT UNSIGNED", "18446744073709551615", "UNSIGNED BIGINT", "18446744073709551615"],
      ["DECIMAL(5,2)", "1.5", "DECIMAL", "1.50"],
      ["DOUBLE", "0.25", "DOUBLE", 0.25],
      ["YEAR", "2024", "YEAR", 2024],
      ["DATETIME(3)", "'2024-01-02 03:04:05.678'", "DATETIME", "2024-01-02 03:04:05.678"],
      ["CHAR(2)", "'é🙂'", "CHAR", "é🙂"],
      ["VARCHAR(9) COLLATE utf8mb4_bin", "NULL", "VARCHAR", null],
      ["ENUM('a')", "'a'", "ENUM", "a"],
      ["SET('a','b')", "'a,b'", "SET", "a,b"],
      ["JSON", `'{"é":[1]}'`, "JSON", { é: [1] }],
      ["BIT(16)", "255", "BIT", bytes],
      ["BINARY(2)", "0x00ff", "BINARY", bytes],
      ["VARBINARY(9)", "0x00ff", "VARBINARY", bytes],
      ...["TINY", "", "MEDIUM", "LONG"].flatMap((size) => [
        [`${size}TEXT`, "'t'", `${size}TEXT`, "t"] as const,
        [`${size}BLOB`, "0x00ff", `${size}BLOB`, bytes] as const,
      ]),
    ]
    const conn = await client()
    await conn.execute(`CREATE TABLE types (${cases.map(([type], i) => `c${i} ${type}`)})`)
    await conn.execute(`INSERT INTO types VALUES (${cases.map(([, value]) => value)})`)
    const { types, rows, rowsAffected } = await conn.execute("SELECT * FROM types", null, {
      fullResult: true,
      arrayMode: true,
    })
    expect(Object.values(types ?? {})).toEqual(cases.map((each) => each[2]))
    expect([rows, rowsAffected]).toEqual([[cases.map((each) => each[3])], null])
  })

  test.each(["3746994889972252673", "18446744073709551001"])("the insert id %s is exact", async (id) => {
    const conn = await client()
    await conn.execute(`CREATE TABLE t${id} (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = ${id}`)
    const result = await conn.execute(`INSERT INTO t${id} VALUES ()`, null, { fullResult: true })
    expect(result).toMatchObject({ lastInsertId: id, rowsAffected: 1 })
  })

  test("parallel statements of a transaction queue, and it is unseen until it commits", async () => {
    const conn = await client()
    await conn.execute("CREATE TABLE queue (n INT)")
    const tx = await conn.begin({ isolation: "READ COMMITTED" })
    const statements = [
      "SELECT SLEEP(0.05) AS a",
      "SELECT @@transaction_isolation AS b",
      "INSERT INTO queue VALUES (1)",
    ]
    expect(await Promise.all(statements.map((sql) => tx.execute(sql)))).toEqual([
      [{ a: "0" }],
      [{ b: "READ-COMMITTED" }],
      [],
    ])
    await expect(tx.execute("SELECT nothing")).rejects.toMatchObject({ status: 400, details: { code: 1054 } })
    for (const sql of ["SAVEPOINT s", "INSERT INTO queue VALUES (2)", "ROLLBACK TO s"]) await tx.execute(sql)
    expect(await conn.execute("SELECT n FROM queue")).toEqual([])
    await tx.commit()
    await expect(tx.execute("INSERT INTO queue VALUES (3)")).rejects.toMatchObject({ status: 410 })
    expect(await conn.execute("SELECT n FROM queue")).toEqual([{ n: 1 }])
    await expect(conn.execute("BEGIN")).rejects.toMatchObject({ status: 400 })
  })

  test("only a stateful connection keeps state, and only until it is closed", async () => {
    const conn = await client()
    const stateful = await conn.persist()
    for (const each of [conn, stateful]) await each.execute("SET @a = 'kept'")
    await stateful.execute("COMMIT")
    expect([await conn.execute("SELECT @a"), await stateful.execute("SELECT @a")]).toEqual([
      [{ "@a": null }],
      [{ "@a": "kept" }],
    ])
    await stateful.close()
    await expect(stateful.execute("SELECT 1")).rejects.toThrow(/no such session/)
  })

  test("a session is of no use with other credentials, at any replica", async () => {
    const [here, there] = [await gateway({ route }), await gateway({ route })]
    const post = (port: number, login: string, session: string, query: string) =>
      send(port, {
        headers: { authorization: `Basic ${btoa(login)}`, "tidb-session": session },
        body: JSON.stringify({ query }),
      })
    const own = `${account.user}:${account.password}`
    const session = (await post(here.httpPort, own, "", "BEGIN")).headers.get("tidb-session") ?? ""
    const tries = [
      [here, `${account.user}:x`],
      [here, `${prefix}.other.name:${account.password}`],
      [there, `${account.user}:x`],
      [there, own],
      [here, own],
    ] as const
    const answers = await Promise.all(tries.map(([{ httpPort }, login]) => post(httpPort, login, session, "SELECT 1")))
    expect(answers.map(({ status }) => status)).toEqual([410, 410, 410, 200, 200])
    for (const secret of [session, account.password]) expect(JSON.stringify(here.log)).not.toContain(secret)
  })

  test("a transaction's requests may reach any replica, even while its owner drains", async () => {
    const [owner, other] = [await gateway({ route, door: { drainTimeout: "10 minutes" } }), await gateway({ route })]
    let via = owner
    const tx = await serverless(() => via.httpPort, account).begin()
    await tx.execute("SET @a = 'é'")
    const stopped = owner.stop()
    await expect.poll(async () => (await owner.probe("/readyz")).status, patiently).toBe(503)
    via = other
    const long = await Promise.all([1, 100_000].map((n) => tx.execute("SELECT REPEAT(@a, ?) AS a", [n])))
    expect(long).toEqual([[{ a: "é" }], [{ a: "é".repeat(100_000) }]])
    await expect(tx.execute("SELEC")).rejects.toMatchObject({ status: 400, details: { code: 1064 } })
    await Promise.all([tx.commit(), stopped])
    expect(other.lookups).toEqual([])
  })

  test("an idle session expires, and its connection is closed", async () => {
    const { httpPort, log } = await gateway({ route, door: { limits: { sessionIdle: "60 millis" } } })
    const tx = await serverless(httpPort, account).begin()
    await expect.poll(() => log.at(-1)?.message, patiently).toBe("Disconnected")
    await expect(tx.commit()).rejects.toMatchObject({ status: 410 })
  })

  test("a session whose connection is killed says so, and does not go on", async () => {
    const tx = await (await client()).begin()
    const [{ id }] = (await tx.execute("SELECT CONNECTION_ID() AS id")) as [{ id: string }]
    const sleeping = expect(tx.execute("SELECT SLEEP(600)")).rejects.toMatchObject({ status: 502 })
    const state = `SELECT state FROM information_schema.processlist WHERE id = ${id}`
    await expect.poll(() => one(db.root, state), patiently).toBe("User sleep")
    await Promise.all([db.root.query(`KILL ${id}`), sleeping])
    await expect(tx.commit()).rejects.toMatchObject({ status: 410 })
  })

  test("a result that is too large is an error, which a transaction survives", async () => {
    const conn = await client({ door: { limits: { resultBytes: 200_000 } } })
    const rows = (count: number) =>
      `WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 200) SELECT a.i FROM n a, n b LIMIT ${count}`
    const tx = await conn.begin()
    for (const each of [conn, tx]) {
      await expect(each.execute(rows(10_001))).rejects.toThrow(/more than 10000 rows/)
      await expect(each.execute("SELECT REPEAT('a', 150000) UNION SELECT REPEAT('b', 150000)")).rejects.toThrow(
        /200000 bytes/,
      )
      expect(await each.execute(rows(10_000))).toHaveLength(10_000)
    }
    await expect(conn.execute("SELECT REPEAT('a', 300000)")).rejects.toThrow(/200000 bytes/)
  })

  test("there are no multi-statements and no local files, and parameters stay escaped", async () => {
    const conn = await client()
    await conn.execute("CREATE TABLE loaded (line TEXT)")
    await expect(conn.execute("SELECT 1; SELECT 2")).rejects.toMatchObject({ details: { code: 1064 } })
    await expect(conn.execute("LOAD DATA LOCAL INFILE 'x' INTO TABLE loaded")).rejects.toThrow(/local data is disabled/)
    await db.root.query("SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'")
    const result = await conn
      .execute("SELECT ? AS a, @@sql_mode AS b", ["it's"])
      .finally(() => db.root.query("SET GLOBAL sql_mode = DEFAULT"))
    expect(result).toEqual([{ a: "it's", b: "STRICT_ALL_TABLES" }])
  })

  test("an unknown prefix gets the answer of a wrong password, and no prefix reaches no backend", async () => {
    const { httpPort } = await gateway({ route })
    const failure = (user: string, password: string) =>
      serverless(httpPort, { user, password })
        .execute("SELECT 1")
        .catch(({ status, details }) => JSON.stringify([status, details]))
    const wrong = await failure(account.user, "wrong")
    expect(wrong).toMatch(/^\[401,.*"code":1045/)
    expect(await failure(`${otherPrefix}.root`, account.password)).toBe(String(wrong).replace(prefix, otherPrefix))
    expect(await failure("admin", account.password)).toMatch(/^\[401,.*Missing user name prefix/)
  })
})

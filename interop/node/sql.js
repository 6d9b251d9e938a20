// Drives ksqldb-client, which speaks HTTP/2, against the SQL service at the URL given. Fails if a reply is wrong.

import assert from "node:assert/strict";
import { createRequire } from "node:module";

// Its own types do not say that it is the module's default.
const KsqldbClient = createRequire(import.meta.url)("ksqldb-client");
const url = new URL(process.argv[2]);
const client = new KsqldbClient({ host: `http://${url.hostname}`, port: url.port });

/** @param {Promise<{error?: unknown, data?: any}>} call */
async function data(call) {
  const reply = await call;
  assert.equal(reply.error, undefined);
  return reply.data;
}

await client.connect();
await data(client.executeStatement(
  "CREATE STREAM ${name} (word STRING KEY, n INT) WITH (KAFKA_TOPIC='words', VALUE_FORMAT='AVRO', PARTITIONS=2);",
  { sessionVariables: { name: "words" } },
));
await data(client.executeStatement("CREATE TABLE totals AS SELECT word, SUM(n) total FROM words GROUP BY word;"));
assert.deepEqual((await client.listStreams()).map((/** @type {{name: string}} */ it) => it.name), ["WORDS"]);
assert.equal((await client.listTables())[0].topic, "TOTALS");
assert.equal((await client.listQueries())[0].state, "RUNNING");
assert.equal((await client.describeSource("words")).fields[1].schema.type, "INTEGER");

/** @type {unknown[]} */
const pushed = [];
/** @type {Promise<unknown> | undefined} */
let inserted;
await data(client.streamQuery("SELECT * FROM totals EMIT CHANGES;", (/** @type {any} */ { metadata, rows }) => {
  inserted ??= data(client.insertInto("words", { word: "tree", n: 3 }));
  pushed.push(...(rows ?? []));
  if (pushed.length > 0) void client.terminatePushQuery(metadata.queryId);
}));
await inserted;
assert.deepEqual(pushed, [{ WORD: "tree", TOTAL: 3 }]);

let rows = [];
while (rows.length === 0) rows = (await data(client.query("SELECT total FROM totals WHERE word = 'tree';"))).rows ?? [];
assert.deepEqual(rows, [{ TOTAL: 3 }]);
assert.equal((await client.query("SELECT * FROM none;")).status, 400);
await client.disconnect();

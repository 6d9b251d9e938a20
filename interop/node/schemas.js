// Drives @kafkajs/confluent-schema-registry. The contract is in ../README.md.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { SchemaRegistry, SchemaType } from "@kafkajs/confluent-schema-registry";

const [command, host, topic, kind, directory] = process.argv.slice(2);
const registry = new SchemaRegistry({ host });

/**
 * @param {string} file
 * @param {string} subject
 * @param {{name: string, subject: string, version: number}[]} references
 */
async function register(file, subject, references) {
  const type = SchemaType[/** @type {"AVRO" | "JSON" | "PROTOBUF"} */ (kind)];
  const schema = readFileSync(`${directory}/${file}`, "utf8");
  return (await registry.register({ type, schema, references }, { subject })).id;
}

async function registerOrder() {
  const suffix = { AVRO: "avsc", PROTOBUF: "proto", JSON: "json" }[kind];
  const name = kind === "AVRO" ? "shop.Customer" : `customer.${suffix}`;
  await register(`customer.${suffix}`, name, []);
  await register(`order.${suffix}`, `${topic}-value`, [{ name, subject: name, version: 1 }]);
  return registry.getLatestSchemaId(`${topic}-value`);
}

const id = command === "encode" ? await registerOrder() : undefined;
for await (const line of createInterface({ input: process.stdin })) {
  console.log(
    id === undefined
      ? JSON.stringify(await registry.decode(Buffer.from(line, "hex")))
      : (await registry.encode(id, JSON.parse(line))).toString("hex"),
  );
}

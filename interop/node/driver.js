// Drives KafkaJS. The contract is in ../README.md.

import { createInterface } from "node:readline";
import kafkajs from "kafkajs";

const { CompressionTypes, Kafka, Partitioners, logLevel } = kafkajs;

/** KafkaJS leaves the other codecs to plug-ins. */
const CODECS = new Map([
  ["none", CompressionTypes.None],
  ["gzip", CompressionTypes.GZIP],
]);

/**
 * @param {string} text
 * @param {string} separator
 * @returns {[string, string]}
 */
function splitOnce(text, separator) {
  const at = text.indexOf(separator);
  return [text.slice(0, at), text.slice(at + 1)];
}

/**
 * @param {import("kafkajs").Kafka} kafka
 * @param {string} topic
 * @param {string} codec
 * @param {string[]} headerArguments
 */
async function produce(kafka, topic, codec, headerArguments) {
  const headers = Object.fromEntries(headerArguments.map((header) => splitOnce(header, "=")));
  // By default it gives up after about ten seconds without a leader.
  const retry = { retries: 60, maxRetryTime: 1000 };
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner, retry });
  await producer.connect();

  // Each round takes the lines that have arrived while the last was under way. One call must not span
  // partitions: a retry skips the brokers that have answered, even if the failed partition moved there.
  /** @type {{ key: string, value: string, headers: Record<string, string> }[]} */
  const waiting = [];
  const sendWaiting = async () => {
    const round = waiting.splice(0);
    const sendKey = (/** @type {string} */ key) => {
      const messages = round.filter((message) => message.key === key);
      return producer.send({ topic, messages, compression: CODECS.get(codec) });
    };
    await Promise.all([...new Set(round.map((message) => message.key))].map(sendKey));
  };
  let sent = Promise.resolve();
  for await (const line of createInterface({ input: process.stdin })) {
    const [key, value] = splitOnce(line, "\t");
    waiting.push({ key, value, headers });
    sent = sent.then(sendWaiting);
  }
  await sent;
  await producer.disconnect();
}

/**
 * @param {import("kafkajs").Kafka} kafka
 * @param {string} topic
 * @param {string} groupId
 * @param {number} count
 */
async function consume(kafka, topic, groupId, count) {
  // Disconnecting waits for the fetch in flight, which is five seconds by default.
  const consumer = kafka.consumer({ groupId, maxWaitTimeInMs: 200 });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });

  /** @type {Map<number, string>} */
  const positions = new Map();
  await new Promise((resolve, reject) => {
    consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || reject(payload.error));
    /** @type {import("kafkajs").EachMessageHandler} */
    const eachMessage = async ({ partition, message: { offset, key, value, headers } }) => {
      const pairs = Object.entries(headers ?? {}).map((pair) => pair.join("="));
      console.log(["record", partition, offset, key, value, pairs.join(",")].join("\t"));
      positions.set(partition, String(BigInt(offset) + 1n));
      if (--count === 0) resolve(undefined);
    };
    consumer.run({ autoCommit: false, eachMessage }).catch(reject);
  });
  await consumer.commitOffsets([...positions].map(([partition, offset]) => ({ topic, partition, offset })));
  await consumer.disconnect();
}

const [command, bootstrap, topic, ...rest] = process.argv.slice(2);
const kafka = new Kafka({ brokers: bootstrap.split(","), logLevel: logLevel.WARN });
if (command === "produce") {
  await produce(kafka, topic, rest[0], rest.slice(1));
} else if (command === "consume") {
  await consume(kafka, topic, rest[0], Number(rest[1]));
} else {
  throw new Error(`cannot run ${command}: interop/README.md lists the commands`);
}

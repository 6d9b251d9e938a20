// Uses the console in Chromium. Takes a scenario, the browser, the console's URL and a directory, and fails if a page is wrong.

import assert from "node:assert/strict";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { chromium } from "playwright-core";

const [scenario, executablePath, baseURL, directory] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ baseURL, viewport: { width: 1360, height: 800 } });
/** @type {string[]} */
const troubles = [];
page.on("pageerror", (error) => troubles.push(String(error)));
page.on("console", (line) => line.text().includes("Content Security Policy") && troubles.push(line.text()));
page.on("request", (request) => request.url().startsWith(baseURL) || troubles.push(request.url()));
page.on("dialog", (dialog) => (dialog.type() === "confirm" || troubles.push("a script has run"), dialog.accept()));

/** @param {string} name */
const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
/** @param {string} name */
const press = (name) => page.getByRole("button", { name, exact: true }).first().click();
/** @param {string | RegExp} text */
const see = (text) => page.locator("main").getByText(text).filter({ visible: true }).first().waitFor();

/** @param {Record<string, string>} fields By their names. */
async function fill(fields) {
  for (const [name, value] of Object.entries(fields)) {
    const field = page.locator(`[name="${name}"]:not([type=hidden])`);
    await ((await field.evaluate((it) => it.tagName)) === "SELECT" ? field.selectOption(value) : field.fill(value));
  }
}

/** @param {string} name */
async function createTopic(name) {
  await follow("Topics");
  await follow("New topic");
  await fill({ name, partitions: "2" });
  await press("Create topic");
}

/**
 * @param {string} kind
 * @param {Record<string, string>} settings
 */
async function createConnector(kind, settings) {
  await follow("Connect");
  await follow("New connector");
  await page.getByText(kind, { exact: true }).click();
  await fill({ "set:tasks.max": "0" });
  await page.locator('[id="about:tasks.max"]:not(:empty)').waitFor();
  await fill({ ...Object.fromEntries(Object.entries(settings).map(([key, it]) => [`set:${key}`, it])), "set:tasks.max": "1" });
  await press("Create connector");
  await see("The connector has been stored");
}

/** @param {string} expected */
async function untilWritten(expected) {
  const read = () => readFileSync(`${directory}/out`, { encoding: "utf8", flag: "a+" });
  for (let tries = 0; tries < 300 && read() !== expected; tries++) await page.waitForTimeout(100);
  assert.equal(read(), expected);
}

async function pipeline() {
  writeFileSync(`${directory}/in`, "moldau\n");
  await see("There are no topics yet");
  await createTopic("lines");
  await createConnector("FileStreamSource", { name: "in", file: `${directory}/in`, topic: "lines" });
  await follow("SQL");
  await fill({ text: `CREATE STREAM lines (line STRING) WITH (KAFKA_TOPIC='lines', VALUE_FORMAT='KAFKA');
    CREATE STREAM loud WITH (KAFKA_TOPIC='loud', PARTITIONS=1) AS SELECT UCASE(line) line FROM lines;
    SELECT * FROM loud EMIT CHANGES;` });
  await press("Run");
  await see(/^MOLDAU$/);
  await press("Stop");
  await follow("CSAS_LOUD_0");
  await see("SELECT UCASE(LINE) AS LINE");
  await createConnector("FileStreamSink", { name: "out", file: `${directory}/out`, topics: "loud" });
  await untilWritten("MOLDAU\n");

  await follow("Messages");
  await follow("loud");
  await see(/^MOLDAU$/);
  await fill({ from: "live", filter: "value LIKE 'E%'" });
  await press("Show");
  await see("Live.");
  appendFileSync(`${directory}/in`, "vltava\nelbe\n");
  await see(/^ELBE$/);
  assert.equal(await page.locator("tbody tr").count(), 1);

  await follow("Flow");
  for (const name of ["in", "lines", "CSAS_LOUD_0", "loud", "out"]) await page.locator(".node .name").getByText(name, { exact: true }).waitFor();
  assert.deepEqual([await page.locator(".node").count(), await page.locator(".edge").count()], [5, 4]);

  const written = readFileSync(`${directory}/out`, "utf8");
  await follow("out");
  await press("Pause");
  await see(/^paused$/);
  await follow("Groups");
  await follow("connect-out");
  await see("Nobody is in it now");
  await press("Preview");
  await see("Reads 3 again");
  await press("Reset the offsets");
  await see("The offsets have been reset");
  await page.goto("/connector?name=out");
  await press("Resume");
  await untilWritten(written + written);
}

async function markup() {
  const tag = `<img src=x onerror=alert(1)>"'&`;
  await createTopic("t");
  await follow("Produce");
  await fill({ key: `k${tag}`, value: `</code><script>alert(2)</script>\n\nevent: x`, headers: `<b>h</b>=${tag}` });
  await press("Produce");
  for (const text of [`k${tag}`, "<script>alert(2)</script>", "<b>h</b>="]) await see(text);
  await page.locator("tbody a").click();
  await see("<b>h</b>");
  await page.goto("/schemas/new");
  await fill({ subject: `../${tag}`, schema: '"int"' });
  await see("It is valid");
  await press("Register");
  await follow("New version");
  await fill({ schema: '"string"' });
  await page.locator("#verdict .bad").first().waitFor();
  await page.goto("/sql");
  await fill({ text: "CREATE STREAM s (k STRING KEY, `<i>v` STRING) WITH (KAFKA_TOPIC='t', FORMAT='KAFKA'); SELECT * FROM s;" });
  await press("Run");
  await see(`k${tag}`);
  await createConnector("FileStreamSink", {
    name: "<u>c", file: `${directory}/out`, topics: "t", "value.converter": "json",
  });
  await follow("Edit");
  await page.getByText("Errors, transforms and more").click();
  await fill({ "set:errors.tolerance": "all", "set:errors.deadletterqueue.topic.name": "dead", "set:errors.deadletterqueue.context.headers.enable": "true" });
  await press("Save");
  await press("Send back");
  await press("Send it back");
  await page.getByRole("button", { name: "Send back" }).nth(1).waitFor();
  for (const path of ["/", "/flow", "/groups", "/schemas", "/connect", "/sql", "/access", `/topics?q=${encodeURIComponent(tag)}`, `/topic?name=${encodeURIComponent(tag)}`]) {
    await page.goto(path);
    assert.equal(await page.locator("main :is(img, script, u, i)").count(), 0, path);
  }
}

/**
 * @param {string} user
 * @param {string} password
 */
async function logIn(user, password) {
  await fill({ user, password });
  await page.keyboard.press("Enter");
}

async function login() {
  await page.goto("/access");
  await logIn("root", "guess");
  await see("The user or the password is wrong");
  await logIn("root", "r");
  await fill({ principal: "ann", operation: "Read", resource: "open" });
  await press("Add ACL");
  await see("User:ann");
  await fill({ "quota-user": "ann", fetch: "1000000" });
  await press("Set quota");
  await see("1 MB/s");
  await createTopic("open");
  await createTopic("secret");
  await press("Log out root");
  await page.goto("/topics");
  await logIn("ann", "a");
  await follow("open");
  await press("Delete");
  await press("Delete the topic");
  await see("Your ACLs do not allow this");
  for (const path of ["/", "/topics", "/messages", "/flow", "/access"]) {
    await page.goto(path);
    assert.doesNotMatch(await page.locator("main").innerText(), /secret|User:ann/, path);
  }
}

/** Of `moldau demo`, into the directory. */
async function screenshots() {
  const paths = ["", "topics", "topic?name=readings", "topics/new", "messages?name=readings", "message?name=readings&partition=0&offset=3",
    "messages/new?name=readings", "groups", "group?name=dashboard", "flow", "schemas", "schema?name=readings-value", "schemas/new?name=readings-value",
    "connect", "connector?name=warm-log", "connect/new", "connect/new?class=JdbcSource", "sql?text=SELECT+*+FROM+rooms;", "query?name=CTAS_ROOMS_0", "access"];
  for (const path of paths) {
    const name = `${directory}/${path.split("=")[0].replace(/\W+/g, "-") || "overview"}`;
    assert.equal((await page.goto(`/${path}`))?.status(), 200, path);
    if (path.startsWith("sql")) await press("Run");
    if (await page.locator("[data-results]").count()) await page.locator("[data-results] tbody tr").first().waitFor();
    for (const [colorScheme, width] of /** @type {const} */ ([["light", 1360], ["dark", 1360], ["light", 390]])) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 800 });
      assert.ok((await page.locator("html").evaluate((it) => it.scrollWidth)) <= width, `${path} is wider than ${width}`);
      await page.screenshot({ path: `${name}-${width < 800 ? "narrow" : colorScheme}.png` });
    }
  }
}

try {
  await page.goto("/");
  await { pipeline, markup, login, screenshots }[/** @type {"login"} */ (scenario)]();
  assert.deepEqual(troubles, []);
} catch (error) {
  console.error(page.url(), await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}

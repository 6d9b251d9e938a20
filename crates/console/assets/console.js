// What the pages need of a script: updates, streamed results, checks while typing, and the theme.
// All HTML comes from the server, which has escaped every text in it.
"use strict";

const ROWS_KEPT = 1000;
const TYPING_PAUSE = 250;
const RETRY_PAUSE = 3000;

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

/** @param {string} html */
function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

/** A reload would repeat the POST that this page may have answered. */
const loadAgain = () => location.replace(location.pathname + location.search);

/** @param {HTMLFormElement} form */
const fieldsOf = (form) => new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));

/**
 * Reads server-sent events. Unlike EventSource it can post, and does not start a search again by itself.
 * @param {string} url
 * @param {RequestInit} options
 * @param {(event: string, html: string) => void} take
 */
async function listen(url, options, take) {
  const response = await fetch(url, { ...options, headers: { accept: "text/event-stream" } });
  if (response.redirected) return loadAgain();
  if (!response.ok || !response.body) throw new Error(`the console has answered ${response.status}`);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    const events = (rest + next.value).split("\n\n");
    rest = events.pop() ?? "";
    for (const found of events.map((it) => /^event: (\w+)\ndata: (.*)$/s.exec(it))) {
      if (found) take(found[1], JSON.parse(found[2]));
    }
  }
}

/**
 * Changes only what differs, so that the focus, a selection and a scrolled table stay as they are.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element) || old.tagName !== fresh.tagName) {
    return void old.parentNode?.replaceChild(fresh, old);
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  news.forEach((node, index) => (index < olds.length ? morph(olds[index], node) : old.append(node)));
  olds.slice(news.length).forEach((node) => node.remove());
}

/**
 * @param {string} selector
 * @param {string} html
 */
function renew(selector, html) {
  for (const fresh of all(selector, parse(html))) {
    const old = document.getElementById(fresh.id);
    if (old) morph(old, fresh);
  }
}

let updates = new AbortController();

/** Only while the tab is seen, since a browser has few connections for each site. */
async function followPage() {
  updates.abort();
  const { signal } = (updates = new AbortController());
  const [outage, hasFailed] = [all("#outage")[0], all("#page > .notice.bad:only-child").length > 0];
  while (!signal.aborted && !document.hidden && all("[data-live]").length > 0) {
    try {
      await listen(location.href, { signal }, (event, html) => {
        if (event === "page" && hasFailed) return loadAgain();
        outage.replaceChildren(event === "problem" && !hasFailed ? parse(html) : "");
        if (event === "page") renew("[data-live]", html);
      });
    } catch {
      if (!signal.aborted) outage.replaceChildren(parse('<p class="notice bad">The console does not answer. This is what it last said.</p>'));
    }
    await new Promise((done) => setTimeout(done, RETRY_PAUSE));
  }
}

let search = new AbortController();

/**
 * @param {string} url
 * @param {URLSearchParams} [body]
 */
async function showResults(url, body) {
  const [box, status, stop] = ["[data-results]", "[data-status]", "[data-stop]"].map((it) => all(it)[0]);
  const [output] = all("[data-output]");
  search.abort();
  const own = (search = new AbortController());
  [box.hidden, stop.hidden] = [false, false];
  stop.onclick = () => {
    own.abort();
    status.textContent = `Stopped. ${status.textContent?.replace("Live. ", "")}`;
  };
  output?.replaceChildren();
  if (body) status.textContent = "Running…";
  try {
    await listen(url, { signal: own.signal, method: body ? "POST" : "GET", body }, (event, html) => {
      const rows = all("tbody", box).pop();
      if (event === "append") rows?.append(parse(html));
      else if (event === "prepend") rows?.prepend(parse(html));
      else if (event === "output") output.append(parse(html));
      else if (event !== "ask") status.replaceChildren(parse(html));
      else if (body && confirm(html)) void showResults(url, new URLSearchParams([...body, ["confirmed", "yes"]]));
      else status.textContent = "Nothing was run.";
      while (rows && rows.children.length > ROWS_KEPT) rows.lastElementChild?.remove();
    });
  } catch (error) {
    if (!own.signal.aborted) status.textContent = `It has broken off: ${error}`;
  }
  if (search === own) stop.hidden = true;
}

/**
 * Runs `work` once the typing pauses, and cancels what it has begun before.
 * @param {string} selector
 * @param {(form: HTMLFormElement, signal: AbortSignal) => Promise<void>} work
 */
function whileTyping(selector, work) {
  for (const form of /** @type {HTMLFormElement[]} */ (all(selector))) {
    let latest = new AbortController();
    form.addEventListener("input", () => {
      latest.abort();
      const { signal } = (latest = new AbortController());
      // Sending the form says what is wrong, if this fails.
      setTimeout(() => signal.aborted || work(form, signal).catch(() => {}), TYPING_PAUSE);
    });
  }
}

addEventListener("DOMContentLoaded", () => {
  void followPage();
  document.addEventListener("visibilitychange", followPage);

  all("#theme")[0]?.addEventListener("click", () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
  });

  whileTyping("[data-search]", async (form, signal) => {
    const url = new URL(location.href);
    url.searchParams.delete("page");
    fieldsOf(form).forEach((value, name) => url.searchParams.set(name, value));
    renew("[data-live]", await (await fetch(url, { signal })).text());
    history.replaceState(null, "", url);
    void followPage();
  });

  whileTyping("[data-review]", async (form, signal) => {
    const body = new URLSearchParams([...fieldsOf(form), ["do", "review"]]);
    renew("[data-reviewed]", await (await fetch(location.href, { method: "POST", body, signal })).text());
  });

  const first = all("[data-results]")[0]?.dataset.results;
  if (first) void showResults(first);
  for (const form of /** @type {HTMLFormElement[]} */ (all("[data-run]"))) {
    form.addEventListener("keydown", (key) => key.key === "Enter" && (key.ctrlKey || key.metaKey) && form.requestSubmit());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      void showResults(form.action, fieldsOf(form));
    });
  }
});

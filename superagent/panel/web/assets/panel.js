// Keeps a page current and adds shortcuts. Every page and form works without it.
"use strict";

const notice = document.getElementById("notice");
const offline = document.getElementById("offline");
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// With no limit, an agent that hangs would leave the page saying that all is well.
const ask = (address, options) => fetch(address, { ...options, signal: AbortSignal.timeout(60_000) });

// A field named "id" hides its form's own property.
const keyOf = (node) => (node instanceof Element && node.getAttribute("id")) || "";

// inUse reports whether someone is writing inside node.
function inUse(node) {
  return node instanceof Element && [...node.querySelectorAll("textarea")].some(
    (field) => field.value !== field.defaultValue);
}

// morph makes old look like fresh, keeping the nodes that hold focus or typed text.
function morph(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old.tagName === "TEXTAREA") return;

  const before = [...old.childNodes];
  const kindOf = (node) => node.nodeName + "#" + keyOf(node);
  const spare = Map.groupBy(before, kindOf);
  const after = [...fresh.childNodes].map((child) => {
    const match = spare.get(kindOf(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const gone of [...spare.values()].flat()) {
    if (inUse(gone)) after.splice(before.indexOf(gone), 0, gone);
    else gone.remove();
  }
  // Moving a node takes its focus away, so the others move around that one.
  after.reduceRight((next, node) => {
    const placed = node.parentNode === old && (node.nextSibling === next || node.contains(document.activeElement));
    if (!placed) old.insertBefore(node, next);
    return node;
  }, null);
}

let reading = false;
let stale = false;

async function refresh() {
  stale = true;
  if (reading) return;
  reading = true;
  try {
    while (stale) {
      stale = false;
      const response = await ask(location.href);
      const page = parse(await response.text());
      const main = page.getElementById("main"); // which the page about a pruned ticket has too
      offline.hidden = main !== null && response.status < 500;
      if (!offline.hidden) return;
      document.title = page.title;
      morph(document.getElementById("main"), main);
    }
  } catch {
    offline.hidden = false;
  } finally {
    reading = false;
  }
}

// A browser allows a host few connections, so a hidden tab gives up its own.
let stream;
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(document.body.dataset.events);
  stream.onmessage = refresh;
  stream.onerror = refresh; // which shows whether the agent is really gone
}

if (document.body.dataset.events) {
  listen();
  document.addEventListener("visibilitychange", listen);
  addEventListener("pagehide", () => stream?.close());
  addEventListener("pageshow", (event) => event.persisted && listen());
  setInterval(() => { // times such as "5 min ago" age with no event
    if (stream?.readyState === EventSource.CLOSED) listen();
    else if (!document.hidden) refresh();
  }, 60_000);
}

// sending holds the requests that have no answer yet.
const sending = new Set();

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || "reload" in form.dataset) return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const request = form.action + "?" + body;
  if (sending.has(request)) return;
  sending.add(request);
  const field = form.querySelector("textarea");
  const sent = field?.value;
  try {
    const response = await ask(form.action, { method: "POST", body, redirect: "manual" });
    notice.hidden = response.type === "opaqueredirect";
    if (notice.hidden) {
      if (field?.value === sent) form.reset();
      refresh();
    } else {
      const text = await response.text();
      notice.textContent = parse(text).getElementById("error")?.textContent ?? text;
    }
  } catch {
    notice.textContent = notice.dataset.unanswered;
    notice.hidden = false;
  } finally {
    sending.delete(request);
  }
});

const closeConfirmations = (except) => document.querySelectorAll(".confirm[open]").forEach((d) => { d.open = d.contains(except); });

document.addEventListener("click", (event) => {
  // By a double click's second half, another row's button may be under the pointer.
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
  closeConfirmations(event.target);
  if (event.target === notice) notice.hidden = true;
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const modified = event.ctrlKey || event.metaKey;
  if (event.isComposing) return;
  if (key === "Escape") {
    notice.hidden = true;
    target.closest(".confirm")?.querySelector("summary").focus();
    closeConfirmations(null);
  } else if (key === "Enter" && modified && target.tagName === "TEXTAREA") {
    target.form.querySelector("button").click();
  } else if (modified || event.altKey || target.matches("input, textarea")) {
    return;
  } else if (key === "/") {
    event.preventDefault();
    document.getElementById("search").focus();
  } else if (key === "j" || key === "k") {
    const rows = [...document.querySelectorAll(".row:has(a, button)")];
    const at = rows.indexOf(target.closest(".row"));
    rows[at < 0 ? 0 : at + (key === "j" ? 1 : -1)]?.querySelector("a, button").focus();
  }
});

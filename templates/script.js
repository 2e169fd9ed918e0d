"use strict";
const PATIENCE_MS = 15000;
const root = document.documentElement;
try {
  root.dataset.theme = localStorage.theme ?? "";
} catch {
  // Storage is turned off, so the system's theme holds.
}
let shownAt = new Date();
let nextRefresh;

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.theme = root.dataset.theme;
}

// What makes a node of the fresh page the same one as a node of this page.
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const key = ["id", "data-key", "name", "type", "action", "href"].map((name) => node.getAttribute(name));
  if (node.matches("option, button, [type=checkbox], [type=radio]")) key.push(node.getAttribute("value"));
  if (node.matches("details:not([id], [data-key])")) key.push(node.querySelector("summary")?.textContent);
  if (node.matches("section, div")) key.push(node.classList[0]);
  return JSON.stringify([node.nodeName, ...key]);
}

// These attributes hold what a person has chosen, or would overwrite it.
function isThePersons(element, attribute) {
  if (element.matches("input:not([type=hidden]), option")) return ["value", "checked", "selected"].includes(attribute);
  return attribute === "open" && element.matches("details");
}

// Nodes that stay are not touched, so an open menu, half-typed text and a selection go on as they were.
function patch(node, fresh) {
  if (!(node instanceof Element)) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === node.getAttribute(name) || isThePersons(node, name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (!node.matches("textarea")) patchChildren(node, fresh);
}

function patchChildren(parent, fresh) {
  const isRefusal = (node) => node?.dataset?.address !== undefined;
  const unused = Map.groupBy(parent.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((child) => [unused.get(keyOf(child))?.shift(), child]);
  for (const gone of [...unused.values()].flat()) if (!isRefusal(gone)) parent.removeChild(gone);
  const wanted = pairs.map(([known, child]) => known ?? child);
  for (const [known, child] of pairs) if (known) patch(known, child);
  // Moving an element takes its focus away. So the elements are put in order first, and the text is fitted around them.
  let element = parent.firstElementChild;
  for (const node of wanted.filter((node) => node instanceof Element)) {
    while (isRefusal(element) && element !== node) element = element.nextElementSibling;
    if (node === element) element = element.nextElementSibling;
    else parent.insertBefore(node, element);
  }
  wanted.reduceRight((next, node) => {
    if (!(node instanceof Element) && (node.parentNode !== parent || node.nextSibling !== next)) parent.insertBefore(node, next);
    return node;
  }, null);
}

// Where a part of the page was rebuilt or moved after all, its input and its focus are handed on.
function replace(main, fresh) {
  const stops = () => [...main.querySelectorAll("input:not([type=hidden]), select, textarea, details, summary, a, button, [tabindex]")];
  const nameOf = (stop) => keyOf(stop.closest("summary")?.parentNode ?? stop.form ?? main) + keyOf(stop);
  const before = stops().map((stop) => [stop, nameOf(stop)]);
  const focused = document.activeElement;
  patch(main, fresh);
  const after = Map.groupBy(stops(), nameOf);
  for (const [stop, name] of before) {
    const heir = stop.isConnected ? stop : after.get(name)?.[0];
    if (!heir) continue;
    if (heir !== stop && stop.matches("input, select, textarea")) heir.value = stop.value;
    if (heir !== stop && stop.matches("input")) heir.checked = stop.checked;
    if (heir !== stop && stop.matches("details")) heir.open = stop.open;
    if (stop !== focused || heir === document.activeElement) continue;
    heir.focus({ preventScroll: true });
    if (typeof stop.selectionStart === "number") heir.setSelectionRange(stop.selectionStart, stop.selectionEnd);
  }
}

// A screen on a wall must not go on showing green when driftd is gone.
async function refresh() {
  const [main, banner] = ["main", "offline"].map((id) => document.getElementById(id));
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!answer.ok) throw new Error(answer.status === 401 ? "The login has ended" : `driftd answers with error ${answer.status}`);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    replace(main, fresh.getElementById("main"));
    document.title = fresh.title;
    shownAt = new Date();
    banner.hidden = true;
    main.dispatchEvent(new Event("refreshed", { bubbles: true }));
  } catch (error) {
    const cause = error.name === "Error" ? error.message : "driftd does not answer";
    banner.textContent = `${cause}. This page is as it was at ${shownAt.toLocaleString()}.`;
    banner.hidden = false;
  }
  scheduleRefresh();
}

// `data-live` is in milliseconds. A part of the page that waits for something can ask for less.
function scheduleRefresh() {
  const intervals = [...document.querySelectorAll("[data-live]")].map((part) => Number(part.dataset.live));
  clearTimeout(nextRefresh);
  if (intervals.length > 0) nextRefresh = setTimeout(refresh, Math.min(...intervals));
}

// A graph that is wider than the screen must not open on its green end.
function showTheLoudestSubgraph() {
  const boxes = ["focus", "blind", "high", "medium", "low"].map((kind) => document.querySelector(`.diagram a.${kind}`));
  const box = boxes.find(Boolean);
  if (!box) return;
  const frame = box.closest(".diagram");
  const middle = (element) => element.getBoundingClientRect().left + element.getBoundingClientRect().width / 2;
  frame.scrollLeft += middle(box) - middle(frame);
}

addEventListener("DOMContentLoaded", () => {
  const theme = document.getElementById("theme");
  theme.hidden = false;
  theme.addEventListener("click", switchTheme);
  showTheLoudestSubgraph();
  // A refused form shows its page at the form's address, which cannot be loaded again.
  const refusal = document.querySelector("[data-address]");
  if (refusal) history.replaceState(null, "", refusal.dataset.address);
  scheduleRefresh();
});

// Back can bring a page out of memory: old, and with the filters that were entered for the page after it.
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  for (const form of document.querySelectorAll("main form:not([method=post])")) form.reset();
  if (document.querySelector("[data-live]")) refresh();
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input:not([type=checkbox]), select, textarea")) {
    event.preventDefault();
    search.focus();
  }
});

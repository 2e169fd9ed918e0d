"use strict";
const REFRESH_MS = 15000;
const root = document.documentElement;
try {
  root.dataset.theme = localStorage.theme ?? "";
} catch {
  // Storage is turned off, so the system's theme holds.
}

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.theme = root.dataset.theme;
}

function isInUse(main) {
  const isEdited = (field) => field.value !== field.defaultValue || field.checked !== field.defaultChecked;
  const fields = [...main.querySelectorAll("input:not([type=hidden], [type=checkbox])")];
  return fields.some(isEdited) || main.querySelector(":checked:is(input), :is(input, select):focus") || !getSelection().isCollapsed;
}

function replace(main, fresh) {
  const stops = (within) => [...within.querySelectorAll("a, button, [tabindex], .diagram")];
  const key = (stop) => `${stop.tagName} ${stop.getAttribute("href")} ${stop.className.baseVal ?? stop.className} ${stop.value}`;
  const focused = stops(main).find((stop) => stop === document.activeElement);
  const scrolled = stops(main).filter((stop) => stop.scrollLeft || stop.scrollTop).map((stop) => [key(stop), stop.scrollLeft, stop.scrollTop]);
  main.replaceChildren(...fresh.childNodes);
  const again = (wanted) => stops(main).find((stop) => key(stop) === wanted);
  if (focused) again(key(focused))?.focus({ preventScroll: true });
  for (const [wanted, left, top] of scrolled) again(wanted)?.scrollTo(left, top);
}

// A screen on a wall must not go on showing green when driftd is gone.
async function keepFresh(main, shownAt) {
  const banner = document.getElementById("offline");
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_MS) });
    if (!answer.ok) throw new Error(answer.status === 401 ? "The login has ended" : `driftd answers with error ${answer.status}`);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("main");
    if (!isInUse(main)) {
      replace(main, fresh);
      shownAt = new Date();
    }
    banner.textContent = `Updates wait while you type or select. This page is as it was at ${shownAt.toLocaleString()}.`;
    banner.hidden = Date.now() - shownAt < 4 * REFRESH_MS;
  } catch (error) {
    const cause = error.name === "Error" ? error.message : "driftd does not answer";
    banner.textContent = `${cause}. This page is as it was at ${shownAt.toLocaleString()}.`;
    banner.hidden = false;
  }
  setTimeout(keepFresh, REFRESH_MS, main, shownAt);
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
  const main = document.querySelector("main[data-live]");
  if (main) setTimeout(keepFresh, REFRESH_MS, main, new Date());
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

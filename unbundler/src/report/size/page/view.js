// Shows the sizes in the element `data` as a treemap, beside a list of the same parts for the keyboard.
// Names from files reach the page only as `textContent`, or as text on the canvas.

import { readAddress, writeAddress } from "./address.js";
import { TileMap, colourOf, darkScheme } from "./map.js";
import { Sizes } from "./tree.js";
import { bytes, count, percent } from "./wording.js";

/**
 * @typedef {import("./tree.js").Group} Group
 * @typedef {import("./tree.js").Grouping} Grouping
 * @typedef {import("./address.js").Place} Place
 */

/** A list of 100,000 rows would take seconds, so it grows by this many as it is walked. */
const ROWS_AT_ONCE = 200;
const ROWS_OF_A_PAGE = 20;
const MOST_UNREAD = 200;
const LONGEST_TIP = 400;

const MEANINGS = {
  file: "A file that has device code.",
  target: "The images that are compiled for one GPU, or in one portable form.",
  template: "All instances of a template, or a kernel that is none.",
  kernel: "The bytes that serve this kernel alone. Compressed ones count in proportion.",
};

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks ${id}`);
  return found;
}

/**
 * Adds an element with this text to `parent`.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {HTMLElement} parent
 * @param {K} tag
 * @param {string} text
 */
function append(parent, tag, text) {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

/** @type {[import("./tree.js").Head, number[]]} */
const [head, numbers] = JSON.parse(element("data", HTMLScriptElement).text);
const sizes = new Sizes(head, numbers);
const totalSize = sizes.pieces.reduce((sum, piece) => sum + piece.size, 0);
const usualGrouping = sizes.hasSeveralFiles ? "file" : "target";

const list = element("list", HTMLUListElement);
const searchField = element("search", HTMLInputElement);
const tip = element("tip", HTMLDivElement);
const tileMap = new TileMap(element("map", HTMLCanvasElement));
const groupingButtons = [...element("groupings", HTMLFieldSetElement).querySelectorAll("input")];

let place = readAddress(usualGrouping);
/** From the top to the group that is shown. */
let trail = [sizes.root(place.grouping, place.query)];
let chosen = 0;

function shown() {
  return trail[trail.length - 1];
}

/**
 * Shows `next`, as far along its way as there is something to see.
 * @param {Place} next
 * @param {string} [choice] The name of the part to choose.
 */
function show(next, choice) {
  const before = trail;
  const isSameTree = next.grouping === place.grouping && next.query === place.query;
  trail = [isSameTree ? trail[0] : sizes.root(next.grouping, next.query)];
  for (const name of next.way) {
    const group = shown().children.find((child) => child.name === name);
    if (!group?.opens) break;
    trail.push(group);
  }
  place = { ...next, way: next.way.slice(0, trail.length - 1) };

  searchField.value = place.query;
  for (const button of groupingButtons) button.checked = button.value === place.grouping;
  showTrail();
  showSummary();
  tip.hidden = true;
  list.replaceChildren();

  // After zooming out, the group that was left is the chosen one.
  const name = choice ?? before[trail.length]?.name;
  choose(shown().children.findIndex((child) => child.name === name));
}

/**
 * Zooms to the end of `way`, which starts at the top, as a step that Back undoes.
 * @param {string[]} way
 * @param {string} [choice]
 */
function goTo(way, choice) {
  show({ ...place, way }, choice);
  writeAddress(place, false);
  list.focus();
}

function showTrail() {
  const nav = element("trail", HTMLElement);
  nav.replaceChildren();
  for (const [depth, group] of trail.entries()) {
    const isLast = depth === trail.length - 1;
    const button = append(nav, "button", isLast && group.level === "template" ? group.name : group.label);
    button.title = group.name;
    if (isLast) button.setAttribute("aria-current", "location");
    button.addEventListener("click", () => goTo(place.way.slice(0, depth)));
  }
}

function showSummary() {
  const summary = element("summary", HTMLParagraphElement);
  const group = shown();
  summary.dataset.size = String(group.size);
  if (group.pieces.length === 0) {
    summary.textContent = place.query ? "No kernel matches" : "Nothing to show";
    return;
  }
  const found = place.query ? "Found: " : "";
  const size = `${bytes(group.size)} as stored (${count(group.size, "byte")})`;
  summary.textContent = `${found}${size}, ${count(group.kernelCount, "kernel")}, by ${group.levels[0]}`;
}

/** @param {number} end */
function listUpTo(end) {
  const { children } = shown();
  for (let position = list.children.length; position < Math.min(end, children.length); position++) {
    const group = children[position];
    const row = append(list, "li", "");
    append(row, "span", group.label);
    append(row, "span", bytes(group.size));
    row.id = `row-${position}`;
    row.role = "option";
    row.title = group.name;
    row.dataset.size = String(group.size);
    row.style.setProperty("--share", `${(100 * group.size) / Math.max(children[0].size, 1)}%`);
    row.style.setProperty("--colour", colourOf(group, position, darkScheme.matches ? 3 : -1));
    row.addEventListener("click", () => openGroup(group));
  }
}

/** @param {number} position */
function choose(position) {
  const { children } = shown();
  list.children[chosen]?.removeAttribute("aria-selected");
  chosen = Math.max(0, Math.min(position, children.length - 1));
  listUpTo(chosen + ROWS_AT_ONCE);
  list.children[chosen]?.setAttribute("aria-selected", "true");
  list.children[chosen]?.scrollIntoView({ block: "nearest" });
  list.setAttribute("aria-activedescendant", `row-${chosen}`);
  showDetail(children[chosen]);
  tileMap.draw(shown(), children[chosen]);
}

/** @param {Group} group */
function figuresOf(group) {
  const figures = `${bytes(group.size)}, ${percent(group.size, totalSize)} of all`;
  if (group.remainder || group.level === "kernel") return figures;
  return `${figures}, ${count(group.kernelCount, "kernel")}`;
}

/** @param {Group | undefined} group */
function showDetail(group) {
  element("detail", HTMLElement).hidden = !group;
  if (!group?.level) return;
  element("figures", HTMLElement).textContent = figuresOf(group);
  element("meaning", HTMLElement).textContent = group.remainder?.meaning ?? MEANINGS[group.level];
  element("name", HTMLElement).textContent = group.name;
  element("copy", HTMLButtonElement).textContent = "Copy name";
}

/** Where the browser keeps the page from the clipboard, the name is still selected. */
async function copyName() {
  const name = element("name", HTMLElement);
  const button = element("copy", HTMLButtonElement);
  getSelection()?.selectAllChildren(name);
  try {
    await navigator.clipboard.writeText(name.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
}

/**
 * Zooms in on a part of the group that is shown, or chooses it if there is nothing inside.
 * @param {Group | undefined} group
 * @param {Group} [inner] The part of it to choose.
 */
function openGroup(group, inner) {
  if (group?.opens) {
    goTo([...place.way, group.name], inner?.name);
  } else if (group) {
    choose(shown().children.indexOf(group));
    list.focus();
  }
}

function zoomOut() {
  if (place.way.length > 0) {
    goTo(place.way.slice(0, -1));
  } else if (place.query) {
    show({ ...place, query: "" });
    writeAddress(place, false);
  }
}

/** A whole search is one step for Back, however many letters are typed. */
function search() {
  const goesOn = place.query !== "";
  show({ ...place, query: searchField.value });
  writeAddress(place, goesOn);
}

/** @param {MouseEvent} event */
function showTip(event) {
  const group = tileMap.wayAt(event)?.at(-1);
  tip.hidden = !group;
  if (!group) return;
  const name = group.name.length > LONGEST_TIP ? `${group.name.slice(0, LONGEST_TIP)}…` : group.name;
  tip.textContent = `${name}\n${bytes(group.size)}, ${percent(group.size, totalSize)} of all`;

  const { width, height } = tileMap.canvas.getBoundingClientRect();
  const isLow = event.offsetY + tip.offsetHeight + 20 > height;
  tip.style.left = `${Math.max(0, Math.min(event.offsetX + 12, width - tip.offsetWidth))}px`;
  tip.style.top = `${isLow ? event.offsetY - tip.offsetHeight - 8 : event.offsetY + 18}px`;
}

/** @type {Record<string, (() => unknown) | undefined>} */
const KEYS = {
  ArrowDown: () => choose(chosen + 1),
  ArrowUp: () => choose(chosen - 1),
  PageDown: () => choose(chosen + ROWS_OF_A_PAGE),
  PageUp: () => choose(chosen - ROWS_OF_A_PAGE),
  Enter: () => openGroup(shown().children[chosen]),
  ArrowRight: () => openGroup(shown().children[chosen]),
  Escape: zoomOut,
  ArrowLeft: zoomOut,
  Backspace: zoomOut,
  "/": () => searchField.select(),
  c: copyName,
};

/** @param {KeyboardEvent} event */
function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === searchField) {
    const isDone = ["Enter", "ArrowDown"].includes(event.key) || (event.key === "Escape" && !searchField.value);
    if (isDone) list.focus();
    return;
  }
  // The other controls have keys of their own.
  const isOnControl = event.target !== list && event.target !== document.body;
  const action = KEYS[event.key];
  if (action && (!isOnControl || event.key === "/")) {
    event.preventDefault();
    action();
  }
}

function fillExplanations() {
  const meanings = element("meanings", HTMLDListElement);
  for (const [level, meaning] of Object.entries(MEANINGS)) {
    append(meanings, "dt", level);
    append(meanings, "dd", meaning);
  }
  for (const { name, meaning } of head.remainders) {
    append(meanings, "dt", head.names[name]);
    append(meanings, "dd", meaning);
  }
}

function fillUnread() {
  const unread = sizes.pieces.filter((piece) => sizes.remainders.get(piece.template)?.isUnread);
  const size = unread.reduce((sum, piece) => sum + piece.size, 0);
  const opener = element("unread-opener", HTMLButtonElement);
  opener.hidden = size === 0 && head.unread.length === 0;
  opener.textContent = size > 0 ? `Not read: ${bytes(size)}` : `Not read: ${count(head.unread.length, "part")}`;

  const parts = element("unread-parts", HTMLUListElement);
  for (const line of head.unread.slice(0, MOST_UNREAD)) append(parts, "li", line);
  if (head.unread.length > MOST_UNREAD) append(parts, "li", `and ${head.unread.length - MOST_UNREAD} more`);
}

document.addEventListener("keydown", handleKey);
addEventListener("popstate", () => show(readAddress(usualGrouping)));
searchField.addEventListener("input", search);
element("copy", HTMLButtonElement).addEventListener("click", copyName);
darkScheme.addEventListener("change", () => show(place));
for (const button of groupingButtons) {
  button.addEventListener("change", () => {
    show({ ...place, grouping: /** @type {Grouping} */ (button.value), way: [] });
    writeAddress(place, false);
  });
}

tileMap.canvas.addEventListener("mousemove", showTip);
tileMap.canvas.addEventListener("mouseleave", () => (tip.hidden = true));
tileMap.canvas.addEventListener("click", (event) => {
  const [outer, inner] = tileMap.wayAt(event) ?? [];
  openGroup(outer, inner);
});
new ResizeObserver(() => tileMap.draw(shown(), shown().children[chosen])).observe(tileMap.canvas);
list.addEventListener("scroll", () => {
  if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) listUpTo(list.children.length + ROWS_AT_ONCE);
});

document.title = `${head.title}: device code by size`;
element("by-file", HTMLLabelElement).hidden = !sizes.hasSeveralFiles;
fillExplanations();
fillUnread();
show(place);
writeAddress(place, true);
list.focus();

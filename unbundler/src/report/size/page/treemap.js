// Draws the sizes in the element `data` as a treemap, beside a list of the same parts for the keyboard.
// Names from files reach the page only as `textContent` or as text on the canvas.

/**
 * @typedef {[template: number, kernel: number, size: number]} KernelData The first two are positions in `names`.
 * @typedef {{name: string, size: number, kernels: KernelData[]}} TargetData
 * @typedef {{name: string, targets: TargetData[], others: [string, number][]}} FileData
 * @typedef {{title: string, rest: string, names: string[], files: FileData[]}} Data
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 *
 * @typedef {object} Part
 * @property {string} name
 * @property {string} label What tells it from its neighbours.
 * @property {number} size
 * @property {number} kernels
 * @property {number | null} hue None for what is no kernel's code.
 * @property {Part[]} children The largest first.
 */

const HUES = [214, 28, 152, 338, 262, 48, 188, 4, 96, 296];
const ROWS_AT_ONCE = 200;
const TITLE_HEIGHT = 19;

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

const canvas = element("map", HTMLCanvasElement);
const list = element("list", HTMLUListElement);
const search = element("search", HTMLInputElement);
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const dark = matchMedia("(prefers-color-scheme: dark)");

/** @type {(name: string, children: Part[], hue: number | null, label?: string) => Part} */
function group(name, children, hue, label = name) {
  const filled = children.filter((child) => child.size > 0 || child.kernels > 0).sort((a, b) => b.size - a.size);
  const size = filled.reduce((sum, child) => sum + child.size, 0);
  return { name, label, size, kernels: filled.reduce((sum, child) => sum + child.kernels, 0), hue, children: filled };
}

/** @type {(name: string, size: number) => Part} */
const other = (name, size) => ({ name, label: name, size, kernels: 0, hue: null, children: [] });

/** Without namespaces, which are the same for most neighbours. @param {string} name */
const unqualified = (name) => name.replace(/^(?:(?:\w+|\(anonymous namespace\))::)+(?=\w+$)/, "");

/** @param {Data} data */
function tree({ title, rest, names, files }) {
  /** @type {Map<string, number>} */
  const hues = new Map();
  /** @param {TargetData} target */
  const ofTarget = ({ name, size, kernels }) => {
    const hue = hues.get(name) ?? HUES[hues.size % HUES.length];
    hues.set(name, hue);
    const templates = [...Map.groupBy(kernels, ([template]) => template)].map(([template, instances]) => {
      const prefix = `void ${names[template]}`;
      const parts = instances.map(([, kernel, size]) => {
        const name = names[kernel];
        const label = instances.length > 1 && name.startsWith(prefix) ? name.slice(prefix.length) : name;
        return { name, label, size, kernels: 1, hue, children: [] };
      });
      const label = unqualified(names[template]);
      return parts.length > 1 ? group(names[template], parts, hue, label) : { ...parts[0], label };
    });
    const placed = kernels.reduce((sum, kernel) => sum + kernel[2], 0);
    return group(name, [...templates, other(rest, size - placed)], hue);
  };
  const parts = files.map(({ name, targets, others }) => {
    const children = [...targets.map(ofTarget), ...others.map(([name, size]) => other(name, size))];
    return group(name, children, null, name.replace(/^.*[/\\!]/s, ""));
  });
  return parts.length === 1 ? parts[0] : group(title, parts, null);
}

/**
 * What is left of `part` where each of `words` must be in a kernel's name, or in that of a part around it.
 * @type {(part: Part, words: string[]) => Part}
 */
function matching(part, words) {
  const children = part.children.flatMap((child) => {
    const name = child.label.toLowerCase() + "\n" + (child.children.length ? "" : child.name.toLowerCase());
    const left = words.filter((word) => !name.includes(word));
    if (left.length === 0) return [child];
    return child.children.length ? [matching(child, left)] : [];
  });
  return group(part.name, children, part.hue, part.label);
}

/** @param {number} size */
function bytes(size) {
  const unit = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return unit ? `${(size / 1024 ** unit).toFixed(1)} ${"KMGT"[unit - 1]}iB` : `${size} B`;
}

/** @type {(number: number, noun: string) => string} */
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(part: Part, depth: number) => string} */
function colour({ hue }, depth) {
  const lightness = dark.matches ? 0.33 + 0.07 * depth : 0.77 + 0.065 * depth;
  return `oklch(${Math.min(lightness, 0.95)} ${hue === null ? 0.008 : 0.105 - 0.022 * depth} ${(hue ?? 220) + 40})`;
}

/**
 * Lays out rows along the shorter side, each as long as that makes its tiles more square.
 * @param {Part} part
 * @param {Box} box
 * @returns {Generator<[Part, Box]>}
 */
function* squarified({ children, size }, { x, y, width, height }) {
  const scale = (width * height) / size;
  // What is smaller than a pixel is left to the colour of its parent.
  for (let start = 0; start < children.length && children[start].size * scale >= 1; ) {
    const side = Math.min(width, height);
    const largest = children[start].size * scale;
    let [end, area, worst] = [start, 0, Infinity];
    for (; end < children.length; end++) {
      const next = children[end].size * scale;
      const thickness = (area + next) / side;
      const ratio = Math.max(largest / thickness ** 2, thickness ** 2 / next);
      if (end > start && ratio > worst) break;
      [area, worst] = [area + next, ratio];
    }
    const [thickness, isColumn] = [area / side, width >= height];
    for (let along = 0; start < end; start++) {
      const length = (children[start].size * scale) / thickness;
      const column = { x, y: y + along, width: thickness, height: length };
      yield [children[start], isColumn ? column : { x: x + along, y, width: length, height: thickness }];
      along += length;
    }
    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
}

const data = /** @type {Data} */ (JSON.parse(element("data", HTMLScriptElement).text));
const whole = tree(data);
/** From the top to the part that is shown. */
let trail = [whole];
let chosen = 0;
/** Each with the way to it from the part that is shown; inner ones come later. @type {{box: Box, way: Part[]}[]} */
let tiles = [];

const shown = () => trail[trail.length - 1];

/** @type {(text: string, x: number, y: number, room: number) => void} */
function write(text, x, y, room) {
  let fitted = text.slice(0, Math.ceil(room / 4));
  while (fitted.length > 1 && pen.measureText(fitted).width > room) fitted = `${fitted.slice(0, -2)}…`;
  pen.fillText(fitted, x, y);
}

/** @type {(parent: Part, within: Box, way: Part[]) => void} */
function drawInside(parent, within, way) {
  const [depth, ink] = [way.length, dark.matches ? "#f2f4f8" : "#161b26"];
  for (const [part, box] of squarified(parent, within)) {
    const gap = depth === 0 && Math.min(box.width, box.height) > 12 ? 3 : 1;
    const [x, y, width, height] = [box.x, box.y, Math.max(box.width - gap, 0.5), Math.max(box.height - gap, 0.5)];
    tiles.push({ box, way: [...way, part] });
    pen.fillStyle = colour(part, depth);
    pen.fillRect(x, y, width, height);
    const opens = part.children.length > 0 && depth < 2 && width > 44 && height > 2.2 * TITLE_HEIGHT;
    if (width > 44 && height > TITLE_HEIGHT - 3) {
      [pen.fillStyle, pen.font] = [ink, `${opens ? 600 : 400} 12px system-ui, sans-serif`];
      const size = bytes(part.size);
      const beside = opens && width > 150 ? pen.measureText(size).width + 10 : 0;
      write(part.label, x + 5, y + 14, width - 10 - beside);
      [pen.font, pen.globalAlpha] = ["11px system-ui, sans-serif", 0.72];
      if (beside) pen.fillText(size, x + width - 5 - pen.measureText(size).width, y + 14);
      else if (!opens && height > 2 * TITLE_HEIGHT - 4) write(size, x + 5, y + 29, width - 10);
      pen.globalAlpha = 1;
    }
    const inner = { x: x + 3, y: y + TITLE_HEIGHT, width: width - 5, height: height - TITLE_HEIGHT - 2 };
    if (opens) drawInside(part, inner, [...way, part]);
  }
}

function draw() {
  const { width, height } = canvas.getBoundingClientRect();
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  tiles = [];
  drawInside(shown(), { x: 0, y: 0, width, height }, []);
  const box = tiles.find(({ way }) => way[0] === shown().children[chosen])?.box;
  [pen.strokeStyle, pen.lineWidth] = [dark.matches ? "#fff" : "#1d2330", 2];
  if (box) pen.strokeRect(box.x + 1, box.y + 1, Math.max(box.width - 5, 1), Math.max(box.height - 5, 1));
}

/** @param {Part | undefined} part */
function describe(part) {
  const share = ((100 * (part?.size ?? 0)) / (whole.size || 1)).toFixed(2);
  const kernels = part?.children.length ? `, ${count(part.kernels, "kernel")}` : "";
  const text = part ? `${bytes(part.size)}, ${share}% of all${kernels}\n${part.name}` : "";
  element("detail", HTMLParagraphElement).textContent = text;
}

/** A list of 100,000 rows would take seconds, so it grows as it is walked. @param {number} end */
function listUpTo(end) {
  const { children } = shown();
  for (let at = list.children.length; at < Math.min(end, children.length); at++) {
    const [part, row] = [children[at], document.createElement("li")];
    for (const text of [part.label, bytes(part.size)]) {
      row.appendChild(document.createElement("span")).textContent = text;
    }
    [row.id, row.role, row.title, row.dataset.size] = [`row-${at}`, "option", part.name, String(part.size)];
    row.style.setProperty("--share", `${(100 * part.size) / (children[0].size || 1)}%`);
    row.style.setProperty("--colour", colour(part, dark.matches ? 3 : -1));
    row.addEventListener("click", () => open([part]));
    list.append(row);
  }
}

/** @param {number} position */
function choose(position) {
  list.children[chosen]?.removeAttribute("aria-selected");
  chosen = Math.max(0, Math.min(position, shown().children.length - 1));
  listUpTo(chosen + ROWS_AT_ONCE);
  list.children[chosen]?.setAttribute("aria-selected", "true");
  list.children[chosen]?.scrollIntoView({ block: "nearest" });
  list.setAttribute("aria-activedescendant", `row-${chosen}`);
  describe(shown().children[chosen]);
  draw();
}

/** Shows the last of `parts`, with its child `child` chosen. @type {(parts: Part[], child?: Part) => void} */
function show(parts, child) {
  trail = parts;
  const buttons = trail.map((part, at) => {
    const button = document.createElement("button");
    [button.textContent, button.title] = [part.label, part.name];
    button.addEventListener("click", () => {
      show(trail.slice(0, at + 1), trail[at + 1]);
      list.focus();
    });
    return button;
  });
  element("trail", HTMLElement).replaceChildren(...buttons);
  const { size, kernels, children } = shown();
  const [summary, found] = [element("summary", HTMLParagraphElement), trail[0] === whole ? "" : "Found: "];
  summary.textContent = `${found}${bytes(size)} as stored (${count(size, "byte")}), ${count(kernels, "kernel")}`;
  if (children.length === 0) summary.textContent = found ? "Nothing matches" : "No device code";
  summary.dataset.size = String(size);
  list.replaceChildren();
  choose(child ? children.indexOf(child) : 0);
}

/** Zooms along `way` as far as there is something inside. @param {Part[]} way */
function open(way) {
  const last = way[way.length - 1];
  if (last.children.length) show([...trail, ...way]);
  else show([...trail, ...way.slice(0, -1)], last);
  list.focus();
}

function find() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const parts = [words.length ? matching(whole, words) : whole];
  // The zoom stays, as far as there is something left to see there.
  for (const { name } of trail.slice(1)) {
    const same = parts[parts.length - 1].children.find((child) => child.name === name);
    if (!same) break;
    parts.push(same);
  }
  show(parts);
}

function back() {
  if (trail.length > 1) return show(trail.slice(0, -1), shown());
  search.value = "";
  find();
}

const openChosen = () => shown().children.length && open([shown().children[chosen]]);

/** @type {Record<string, (() => unknown) | undefined>} */
const KEYS = {
  ArrowDown: () => choose(chosen + 1),
  ArrowUp: () => choose(chosen - 1),
  PageDown: () => choose(chosen + 20),
  PageUp: () => choose(chosen - 20),
  Enter: openChosen,
  ArrowRight: openChosen,
  Escape: back,
  ArrowLeft: back,
  Backspace: back,
  "/": () => search.select(),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === search) {
    if (["Enter", "ArrowDown"].includes(event.key) || (event.key === "Escape" && !search.value)) list.focus();
  } else if (KEYS[event.key] && !(event.target instanceof HTMLButtonElement && event.key === "Enter")) {
    event.preventDefault();
    KEYS[event.key]?.();
  }
});

/** @param {MouseEvent} event */
const wayAt = ({ offsetX: x, offsetY: y }) =>
  tiles.findLast(({ box }) => x >= box.x && y >= box.y && x < box.x + box.width && y < box.y + box.height)?.way;

canvas.addEventListener("mousemove", (event) => describe(wayAt(event)?.at(-1)));
canvas.addEventListener("mouseleave", () => describe(shown().children[chosen]));
canvas.addEventListener("click", (event) => {
  const way = wayAt(event);
  if (way) open(way.slice(0, 1));
});
list.addEventListener("scroll", () => {
  if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) listUpTo(list.children.length + ROWS_AT_ONCE);
});
search.addEventListener("input", find);
dark.addEventListener("change", () => show(trail));
new ResizeObserver(draw).observe(canvas);
document.title = `${data.title}: device code by size`;
show(trail);
list.focus();

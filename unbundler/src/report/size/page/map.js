// Draws a group as a treemap.

import { bytes } from "./wording.js";

/**
 * @typedef {import("./tree.js").Group} Group
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 * @typedef {{box: Box, way: Group[]}} Tile `way` leads to it from the group that is shown.
 */

const HUES = [254, 68, 192, 18, 302, 98, 228, 44, 140, 336];
const TITLE_HEIGHT = 19;
const NARROWEST_WITH_TEXT = 44;
const DEEPEST = 2;
const LONGEST_SHARED_START = 14;

export const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/**
 * Returns the colour of `group`. It has the hue of the part at `position` in the list, unless it is no kernel's code.
 * @param {Group} group
 * @param {number | null} position
 * @param {number} depth
 */
export function colourOf(group, position, depth) {
  const lightness = Math.min(darkScheme.matches ? 0.33 + 0.07 * depth : 0.77 + 0.065 * depth, 0.95);
  if (group.remainder || position === null) return `oklch(${lightness} 0.008 260)`;
  return `oklch(${lightness} ${0.105 - 0.022 * depth} ${HUES[position % HUES.length]})`;
}

/**
 * Lays out rows along the shorter side, each as long as that makes its tiles more square.
 * @param {Group} group
 * @param {Box} box
 * @returns {Generator<[position: number, box: Box]>}
 */
function* squarified({ children, size }, box) {
  const scale = (box.width * box.height) / size;
  const free = { ...box };
  let start = 0;
  // What is smaller than a pixel is left to the colour of its parent.
  while (start < children.length && children[start].size * scale >= 1) {
    const isColumn = free.width >= free.height;
    const side = Math.min(free.width, free.height);
    const { end, area } = bestRow(children, start, scale, side);
    const thickness = area / side;

    let along = 0;
    for (; start < end; start++) {
      const length = (children[start].size * scale) / thickness;
      if (isColumn) yield [start, { x: free.x, y: free.y + along, width: thickness, height: length }];
      else yield [start, { x: free.x + along, y: free.y, width: length, height: thickness }];
      along += length;
    }
    free[isColumn ? "x" : "y"] += thickness;
    free[isColumn ? "width" : "height"] -= thickness;
  }
}

/**
 * Returns where the row ends that starts at `start` and runs along `side`, and how much room it takes.
 * @param {Group[]} groups
 * @param {number} start
 * @param {number} scale
 * @param {number} side
 */
function bestRow(groups, start, scale, side) {
  const largest = groups[start].size * scale;
  const row = { end: start, area: 0 };
  let worst = Infinity;
  for (; row.end < groups.length; row.end++) {
    const next = groups[row.end].size * scale;
    const thickness = (row.area + next) / side;
    const ratio = Math.max(largest / thickness ** 2, thickness ** 2 / next);
    if (row.end > start && ratio > worst) break;
    row.area += next;
    worst = ratio;
  }
  return row;
}

/**
 * Returns whether nothing of `group` was read.
 * @param {Group} group
 * @returns {boolean}
 */
function isAllUnread(group) {
  if (group.remainder) return group.remainder.isUnread;
  return group.children.length === 1 && isAllUnread(group.children[0]);
}

/** A canvas with the tiles that were last drawn on it. */
export class TileMap {
  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    /** The inner ones come later. @type {Tile[]} */
    this.tiles = [];
  }

  /**
   * Draws the parts of `group`, with a frame around the `chosen` one.
   * @param {Group} group
   * @param {Group | undefined} chosen
   */
  draw(group, chosen) {
    const { width, height } = this.canvas.getBoundingClientRect();
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.tiles = [];
    this.#drawParts(group, { x: 0, y: 0, width, height }, [], null);

    const box = this.tiles.find(({ way }) => way[0] === chosen)?.box;
    if (box) {
      this.pen.strokeStyle = darkScheme.matches ? "#fff" : "#1d2330";
      this.pen.lineWidth = 2;
      this.pen.strokeRect(box.x + 1, box.y + 1, Math.max(box.width - 5, 1), Math.max(box.height - 5, 1));
    }
  }

  /**
   * Returns the way to the innermost tile under the pointer.
   * @param {MouseEvent} event
   */
  wayAt({ offsetX: x, offsetY: y }) {
    const tile = this.tiles.findLast(({ box }) => {
      return x >= box.x && y >= box.y && x < box.x + box.width && y < box.y + box.height;
    });
    return tile?.way;
  }

  /**
   * @param {Group} parent
   * @param {Box} within
   * @param {Group[]} way
   * @param {number | null} outermost The position in the list of the part that all this lies in.
   */
  #drawParts(parent, within, way, outermost) {
    for (const [position, box] of squarified(parent, within)) {
      const group = parent.children[position];
      let hue = way.length === 0 ? position : outermost;
      if (group.remainder) hue = null;
      this.tiles.push({ box, way: [...way, group] });

      const gap = way.length === 0 && Math.min(box.width, box.height) > 12 ? 3 : 1;
      const face = { ...box, width: Math.max(box.width - gap, 0.5), height: Math.max(box.height - gap, 0.5) };
      this.pen.fillStyle = colourOf(group, hue, way.length);
      this.pen.fillRect(face.x, face.y, face.width, face.height);
      if (isAllUnread(group)) this.#hatch(face);

      const hasRoom = face.width > NARROWEST_WITH_TEXT && face.height > 2.2 * TITLE_HEIGHT;
      const showsParts = hasRoom && way.length < DEEPEST && group.children.length > 1;
      this.#writeTitle(group, face, showsParts);
      if (showsParts) {
        const y = face.y + TITLE_HEIGHT;
        const inner = { x: face.x + 3, y, width: face.width - 5, height: face.height - TITLE_HEIGHT - 2 };
        this.#drawParts(group, inner, [...way, group], hue);
      }
    }
  }

  /** @param {Box} box */
  #hatch({ x, y, width, height }) {
    const pen = this.pen;
    pen.save();
    pen.beginPath();
    pen.rect(x, y, width, height);
    pen.clip();
    pen.beginPath();
    for (let offset = -height; offset < width; offset += 9) {
      pen.moveTo(x + offset, y + height);
      pen.lineTo(x + offset + height, y);
    }
    pen.strokeStyle = "rgb(214 120 20 / 45%)";
    pen.lineWidth = 2;
    pen.stroke();
    pen.restore();
  }

  /**
   * @param {Group} group
   * @param {Box} box
   * @param {boolean} showsParts
   */
  #writeTitle(group, { x, y, width, height }, showsParts) {
    if (width <= NARROWEST_WITH_TEXT || height <= TITLE_HEIGHT - 3) return;
    const pen = this.pen;
    const size = bytes(group.size);
    pen.fillStyle = darkScheme.matches ? "#f2f4f8" : "#161b26";
    pen.font = "11px system-ui, sans-serif";
    pen.globalAlpha = 0.72;

    let room = width - 10;
    if (showsParts && width > 150) {
      const sizeWidth = pen.measureText(size).width;
      pen.fillText(size, x + width - 5 - sizeWidth, y + 14);
      room -= sizeWidth + 10;
    } else if (!showsParts && height > 2 * TITLE_HEIGHT - 4) {
      this.#write(size, x + 5, y + 29, room);
    }

    pen.globalAlpha = 1;
    pen.font = `${showsParts ? 600 : 400} 12px system-ui, sans-serif`;
    // What stands before the first mark is shared with the neighbours, so it goes first.
    const mark = group.label.indexOf("…");
    const isCut = mark > 0 && mark <= LONGEST_SHARED_START && pen.measureText(group.label).width > room;
    this.#write(isCut ? group.label.slice(mark) : group.label, x + 5, y + 14, room);
  }

  /**
   * Writes as much of `text` as fits.
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} room
   */
  #write(text, x, y, room) {
    const most = Math.ceil(room / 4);
    let fitted = text.length > most ? `${text.slice(0, most)}…` : text;
    while (fitted.length > 1 && this.pen.measureText(fitted).width > room) fitted = `${fitted.slice(0, -2)}…`;
    this.pen.fillText(fitted, x, y);
  }
}

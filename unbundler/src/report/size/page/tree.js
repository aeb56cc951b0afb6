// Groups the bytes by file, target, template and kernel, in the order that the reader has chosen.

import { labelsOf } from "./labels.js";

/**
 * @typedef {object} Remainder A row for bytes that belong to no kernel.
 * @property {number} name
 * @property {string} meaning
 * @property {boolean} holdsFiles Whether it is made of whole files.
 * @property {boolean} isUnread
 *
 * @typedef {object} Head All but the pieces. Every number that stands for a name is a position in `names`.
 * @property {string} title
 * @property {string[]} names
 * @property {[id: number, short: string][]} targets
 * @property {Remainder[]} remainders
 * @property {string[]} unread
 *
 * @typedef {object} Piece The bytes of one kernel for one target in one file, or those of a remainder.
 * @property {number} file
 * @property {number} target This is `NONE` outside the images.
 * @property {number} template For a remainder, this is its name.
 * @property {number} kernel This is `NONE` for a remainder.
 * @property {number} size
 *
 * @typedef {"file" | "target" | "template" | "kernel"} Level
 * @typedef {"file" | "target" | "template"} Grouping
 */

const NONE = -1;
const NUMBERS_OF_A_PIECE = 5;

/** @type {Record<Grouping, Level[]>} */
const LEVELS = {
  file: ["file", "target", "template", "kernel"],
  target: ["target", "template", "kernel", "file"],
  template: ["template", "kernel", "target", "file"],
};

const NAMESPACES = /^(?:(?:\w+|\(anonymous namespace\))::)+(?=\w+$)/;
const FOLDERS = /^.*[/\\!]/s;

/** All that the page shows. */
export class Sizes {
  /**
   * @param {Head} head
   * @param {number[]} numbers
   */
  constructor(head, numbers) {
    this.head = head;
    this.shortTargets = new Map(head.targets);
    this.remainders = new Map(head.remainders.map((remainder) => [remainder.name, remainder]));
    /** @type {Piece[]} */
    this.pieces = [];
    for (let at = 0; at < numbers.length; at += NUMBERS_OF_A_PIECE) {
      const [file, target, template, kernel, size] = numbers.slice(at, at + NUMBERS_OF_A_PIECE);
      this.pieces.push({ file, target, template, kernel, size });
    }
    this.hasSeveralFiles = this.pieces.some((piece) => piece.file !== this.pieces[0].file);
    /** @type {string[] | null} */
    this.lowerCaseNames = null;
  }

  /**
   * Returns the group of all pieces or, for a `query`, of the kernels that have each of its words in their names.
   * @param {Grouping} grouping
   * @param {string} query
   */
  root(grouping, query) {
    const levels = LEVELS[grouping].filter((level) => level !== "file" || this.hasSeveralFiles);
    return new Group(this, null, NONE, this.search(query), levels);
  }

  /** @param {string} query */
  search(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length === 0) return this.pieces;

    this.lowerCaseNames ??= this.head.names.map((name) => name.toLowerCase());
    const matches = this.lowerCaseNames.map((name) => words.every((word) => name.includes(word)));
    return this.pieces.filter((piece) => piece.kernel !== NONE && matches[piece.kernel]);
  }

  /**
   * Returns the name of the group that `piece` goes into at `level`. That is its remainder, if it has nothing there.
   * @param {Piece} piece
   * @param {Level} level
   */
  keyOf(piece, level) {
    const isWholeFile = level === "file" && this.remainders.get(piece.template)?.holdsFiles;
    return isWholeFile || piece[level] === NONE ? piece.template : piece[level];
  }
}

/** One tile, and one row of the list. */
export class Group {
  /** @type {Group[] | null} */
  #children = null;

  /**
   * @param {Sizes} sizes
   * @param {Level | null} level What it is a group of. The root has none.
   * @param {number} key
   * @param {Piece[]} pieces
   * @param {Level[]} levels What it is divided by, from the outside in.
   */
  constructor(sizes, level, key, pieces, levels) {
    this.sizes = sizes;
    this.level = level;
    this.key = key;
    this.pieces = pieces;
    this.levels = levels;
    this.name = sizes.head.names[key] ?? sizes.head.title;
    /** What tells it from its neighbours. */
    this.label = this.name;
    this.size = pieces.reduce((sum, piece) => sum + piece.size, 0);
    /** @type {Remainder | undefined} */
    this.remainder = sizes.remainders.get(key);
  }

  /** Whether there is anything to zoom in on. */
  get opens() {
    return this.levels.length > 0 && this.pieces.length > 0;
  }

  /** Its parts, the largest first. They are worked out when they are first asked for. */
  get children() {
    this.#children ??= this.#divide();
    return this.#children;
  }

  /** How many different kernels it has. */
  get kernelCount() {
    const kernels = new Set(this.pieces.map((piece) => piece.kernel));
    kernels.delete(NONE);
    return kernels.size;
  }

  #divide() {
    if (!this.opens) return [];
    const [level, ...inner] = this.levels;
    const byKey = Map.groupBy(this.pieces, (piece) => (this.remainder ? piece[level] : this.sizes.keyOf(piece, level)));

    const children = [];
    for (const [key, pieces] of byKey) {
      const remainder = this.sizes.remainders.get(key);
      const levels = remainder ? levelsOfRemainder(remainder, pieces, inner) : inner;
      children.push(new Group(this.sizes, level, key, pieces, levels));
    }
    children.sort((a, b) => b.size - a.size || (a.name < b.name ? -1 : 1));
    this.#label(children);
    return children;
  }

  /** @param {Group[]} children */
  #label(children) {
    const short = children.map((child) => this.#shortName(child));
    const namesakes = Map.groupBy(short, (name) => name);
    const distinct = short.map((name, at) => (namesakes.get(name)?.length === 1 ? name : children[at].name));
    for (const [at, label] of labelsOf(distinct).entries()) children[at].label = label;
  }

  /**
   * Returns the name of `child` without what its place says already, or what most of its neighbours have too.
   * @param {Group} child
   */
  #shortName(child) {
    if (child.remainder) return child.name;
    if (child.level === "file") return child.name.replace(FOLDERS, "");
    if (child.level === "target") return this.sizes.shortTargets.get(child.key) || child.name;
    if (child.level === "template") return child.name.replace(NAMESPACES, "");

    const name = child.name.replace(/^void /, "");
    return name.startsWith(`${this.name}<`) ? name.slice(this.name.length) : name;
  }
}

/**
 * A remainder has no templates and kernels. It is divided only by what all of its pieces have.
 * @param {Remainder} remainder
 * @param {Piece[]} pieces
 * @param {Level[]} levels
 * @returns {Level[]}
 */
function levelsOfRemainder(remainder, pieces, levels) {
  if (remainder.holdsFiles) return ["file"];
  const hasTargets = pieces.every((piece) => piece.target !== NONE);
  return levels.filter((level) => level === "file" || (level === "target" && hasTargets));
}

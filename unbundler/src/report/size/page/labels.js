// Short labels for names that stand side by side. What several of them share is left out, so that each label starts
// with what tells it from its neighbours.

/** Names up to this length fit as they are. */
const SHORT_NAME = 26;
/** A shared run up to this length stays, as it is hardly longer than the mark that would stand for it. */
const SHORT_RUN = 5;
/** The first word of a shared start stays if it is no longer than this. */
const SHORT_WORD = 14;
const WORD = /[A-Za-z0-9]/;
const HUMP = /^[a-z][A-Z]$/;

/**
 * @typedef {object} Branch Some names that share their start.
 * @property {number} first The position of the first of them among the sorted names.
 * @property {number} end The position after the last.
 * @property {number} length How many letters they are known to share.
 * @property {string} label What stands for those letters.
 */

/**
 * Returns a label for each of `names`. Different names get different labels.
 * @param {string[]} names
 * @returns {string[]}
 */
export function labelsOf(names) {
  const sorted = [...new Set(names)].filter((name) => name.length > SHORT_NAME).sort();
  /** @type {Map<string, string>} */
  const labels = new Map();
  /** @type {Branch[]} */
  const pending = [...branches(sorted, { first: 0, end: sorted.length, length: 0, label: "" })];

  for (let branch = pending.pop(); branch; branch = pending.pop()) {
    const name = sorted[branch.first];
    if (branch.end - branch.first === 1) {
      labels.set(name, branch.label + name.slice(branch.length));
      continue;
    }
    const length = sharedLength(name, sorted[branch.end - 1], branch.length);
    const label = branch.label + shortened(name.slice(branch.length, length), branch.label);
    for (const next of branches(sorted, { ...branch, length, label })) pending.push(next);
  }
  return names.map((name) => labels.get(name) ?? name);
}

/**
 * Parts the names of `branch` by their next word, which stays in the label.
 * @param {string[]} sorted
 * @param {Branch} branch
 * @returns {Generator<Branch>}
 */
function* branches(sorted, { first, end, length, label }) {
  while (first < end) {
    const word = wordAt(sorted[first], length);
    let next = first + 1;
    while (next < end && wordAt(sorted[next], length) === word) next++;
    yield { first, end: next, length: length + word.length, label: label + word };
    first = next;
  }
}

/**
 * Returns the word that starts at `start` together with any sign that ends it.
 * @param {string} name
 * @param {number} start
 */
function wordAt(name, start) {
  let end = start + 1;
  while (end < name.length && !startsWord(name, end)) end++;
  return name.slice(start, end);
}

/**
 * Returns whether a word starts at `position`: behind a sign, or at a capital as in `curandStateSobol`.
 * @param {string} name
 * @param {number} position
 */
function startsWord(name, position) {
  return !WORD.test(name[position - 1]) || HUMP.test(name.slice(position - 1, position + 1));
}

/**
 * Returns where the first word starts in which two names differ. They are the same up to `start`.
 * @param {string} a
 * @param {string} b
 * @param {number} start
 */
function sharedLength(a, b, start) {
  let length = start;
  while (length < a.length && a[length] === b[length]) length++;
  while (length > start && !startsWord(a, length)) length--;
  return length;
}

/**
 * Returns what stands for a `run` that several names share, and that follows `label`.
 * @param {string} run
 * @param {string} label
 */
function shortened(run, label) {
  if (run.length <= SHORT_RUN) return run;
  const word = wordAt(run, 0);
  const keepsWord = label.length + word.length <= SHORT_WORD && word.length < run.length;
  return keepsWord ? `${word}…` : "…";
}

// Keeps the view in the page's address, so that Back returns to the last one, and a link leads to this one.

/**
 * @typedef {object} Place What is shown.
 * @property {import("./tree.js").Grouping} grouping
 * @property {string} query
 * @property {string[]} way The names of the groups that have been zoomed in on.
 */

/**
 * Returns the place that the address names.
 * @param {import("./tree.js").Grouping} usual The grouping where it names none.
 * @returns {Place}
 */
export function readAddress(usual) {
  const fields = new URLSearchParams(location.hash.slice(1));
  const by = fields.get("by");
  const grouping = by === "file" || by === "target" || by === "template" ? by : usual;
  return { grouping, query: fields.get("q") ?? "", way: fields.getAll("in") };
}

/**
 * Puts `place` into the address. Unless it `replaces` the last one, Back leads to that.
 * @param {Place} place
 * @param {boolean} replaces
 */
export function writeAddress({ grouping, query, way }, replaces) {
  const fields = new URLSearchParams({ by: grouping });
  if (query) fields.set("q", query);
  for (const name of way) fields.append("in", name);

  const hash = `#${fields}`;
  if (replaces) history.replaceState(null, "", hash);
  else if (hash !== location.hash) history.pushState(null, "", hash);
}

// Numbers as the terminal prints them.

const UNITS = ["KiB", "MiB", "GiB", "TiB"];
const TENTHS = new Intl.NumberFormat("en", {
  minimumFractionDigits: 1,
  maximumFractionDigits: 1,
  roundingMode: "halfEven",
  useGrouping: false,
});

/**
 * Returns a size such as `1.5 MiB`.
 * @param {number} size
 */
export function bytes(size) {
  let text = `${size} B`;
  for (const [position, unit] of UNITS.entries()) {
    const scaled = size / 1024 ** (position + 1);
    if (scaled >= 1) text = `${TENTHS.format(scaled)} ${unit}`;
  }
  return text;
}

/**
 * Returns a share such as `12.5%`.
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return `${TENTHS.format((part / Math.max(whole, 1)) * 100)}%`;
}

/**
 * Returns a number with its noun, such as `3 kernels`.
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

// Drives the pages that tests/toolchains/kernels/the_page_works_in_a_browser.sh has written to the current folder.
// Its arguments are `chrome` or `firefox`, and the path of that browser.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { launch } from "puppeteer-core";

/**
 * @typedef {{name: string, size: number}} Row
 * @typedef {Record<"copies" | "without_device_code" | "unreadable", {size: number}>} OtherFiles
 * @typedef {{total: {size: number, rows: Row[]} & OtherFiles, files: {size: number}[]}} Report
 */

const isFirefox = process.argv[2] === "firefox";
const browser = await launch({
  browser: isFirefox ? "firefox" : "chrome",
  executablePath: process.argv[3],
  args: isFirefox ? [] : ["--no-sandbox", "--disable-quic"],
  defaultViewport: { width: 1280, height: 800 },
  timeout: 180_000,
});
const page = await browser.newPage();
page.setDefaultTimeout(120_000);

/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(String(error)));
page.on("console", (message) => faults.push(message.text()));
page.on("request", (request) => {
  // Firefox has a font of its own at such an address, which leads nowhere.
  const isInline = request.url().startsWith("data:");
  if (!request.isNavigationRequest() && !isInline) faults.push(request.url());
});

/**
 * Returns what `size --json` has printed to the file `name`.
 * @param {string} name
 * @returns {Report}
 */
function report(name) {
  return JSON.parse(readFileSync(`${name}.json`, "utf8"));
}

/** @param {string} name */
function open(name) {
  return visit(pathToFileURL(`${name}.html`).href);
}

/** @param {string} address */
async function visit(address) {
  // An address that differs only behind `#` would not load the page anew.
  await page.goto("about:blank");
  await page.goto(address);
  await page.waitForSelector("#list li");
}

/** @param {string} selector */
function texts(selector) {
  return page.$$eval(selector, (all) => all.map((element) => element.textContent ?? ""));
}

function shownSize() {
  return page.$eval("#summary", (summary) => Number(summary.getAttribute("data-size")));
}

/** @returns {Promise<Row[]>} */
function rows() {
  return page.$$eval("#list li", (all) => all.map((row) => ({ name: row.title, size: Number(row.dataset.size) })));
}

/** @param {Row[]} all */
function sizesByName(all) {
  return Object.fromEntries(all.filter((row) => row.size > 0).map((row) => [row.name, row.size]));
}

/** @param {import("puppeteer-core").KeyInput[]} keys */
async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** @param {string} query */
async function search(query) {
  await press("/");
  await page.keyboard.type(query);
  await press("Enter");
}

/** @param {number} depth How many steps the trail has once the browser has gone back. */
async function goBack(depth) {
  await page.evaluate(() => history.back());
  await page.waitForFunction((steps) => document.querySelectorAll("#trail button").length === steps, {}, depth);
}

async function keysZoom() {
  const { total, files } = report("two");
  await open("two");
  assert.equal(await shownSize(), total.size);
  const [largest, second] = await rows();
  assert.deepEqual([largest.size, second.size], files.map((file) => file.size).sort((a, b) => b - a));

  await press("ArrowDown", "Enter");
  assert.equal(await shownSize(), second.size);
  await press("Escape");
  assert.equal(await shownSize(), total.size);
}

async function theMouseZooms() {
  await open("two");
  const [largest] = await rows();
  await page.click("#map", { offset: { x: 9, y: 9 } });
  assert.equal(await shownSize(), largest.size);
  await page.click("#trail button");
  assert.equal((await texts("#trail button")).length, 1);
}

async function eachGroupingHasTheTerminalsFigures() {
  await open("folder");
  for (const grouping of ["target", "template"]) {
    await page.click(`#groupings [value=${grouping}]`);
    const { total } = report(`folder-by-${grouping}`);
    assert.deepEqual(sizesByName(await rows()), {
      ...sizesByName(total.rows),
      "[copies of files]": total.copies.size,
      "[files without device code]": total.without_device_code.size,
      "[not read]": total.unreadable.size,
    });
  }
}

async function backAndTheAddressLeadToAView() {
  await open("two");
  await page.click("#groupings [value=template]");
  await search("shift");
  await press("Enter");
  const address = await page.evaluate(() => location.href);
  const zoomed = await rows();

  await goBack(1);
  assert.deepEqual((await rows()).map((row) => row.name), ["shift"]);
  await visit(address);
  assert.deepEqual(await rows(), zoomed);
  assert.deepEqual(await texts("#trail [aria-current]"), ["shift"]);
}

async function aSearchCountsOnlyKernels() {
  const shift = report("two").total.rows.find((row) => row.name === "shift(int*, int)");
  await open("two");
  await search("SHIFT");
  assert.equal(await shownSize(), shift?.size);

  // These are the names of a file and of a row, and of no kernel.
  for (const query of ["libkernels", "host"]) {
    await search(query);
    assert.deepEqual(await texts("#summary"), ["No kernel matches"]);
  }
}

async function neighboursDifferAndTheWholeNameIsShown() {
  await open("alike");
  await page.click("#groupings [value=template]");
  await search("gemm");
  const labels = await texts("#list li :first-child");
  assert.equal(new Set(labels.map((label) => label.slice(0, 30))).size, 3, labels.join());

  const [first] = await rows();
  assert.match(first.name, /^library_tensorop_half_precision_gemm_with_relu_tile_\d+$/);
  await press("c");
  assert.equal(await page.evaluate(() => String(getSelection())), first.name);
}

async function whatWasNotReadIsShown() {
  await open("folder");
  await page.click("#unread-opener");
  assert.match((await texts("#unread:popover-open li")).join(), /cut\.o/);
  await open("two");
  assert.equal(await page.$("#unread-opener:not([hidden])"), null);
}

async function everyRowIsExplained() {
  await open("folder");
  await page.click("#groupings [value=template]");
  await page.click("[popovertarget=explanations]");
  const explained = await texts("#explanations:popover-open dt");
  const remainders = (await rows()).filter((row) => row.name.startsWith("["));
  assert.ok(remainders.length >= 4, JSON.stringify(remainders));
  for (const { name } of remainders) assert.ok(explained.includes(name), name);
}

async function namesStayText() {
  await open("names");
  await press("Enter");
  assert.deepEqual(await texts("#trail button"), ["<i>&amp;.ptx", "nvptx64"]);
  const names = await texts("#list li :first-child");
  assert.ok(names.includes("</script><b>") && names.includes("<!--<script>"), names.join());
  assert.equal(await page.$("b, i"), null);
}

async function aHundredThousandKernelsOpen() {
  await open("many");
  assert.equal(await shownSize(), report("many").total.size);
  assert.match((await texts("#summary"))[0], /100,000 kernels/);
  await search("<99999>");
  await press("Enter", "Enter");
  assert.deepEqual((await rows()).map((row) => row.name), ["void k99<99999>()"]);
}

try {
  await keysZoom();
  await theMouseZooms();
  await eachGroupingHasTheTerminalsFigures();
  await backAndTheAddressLeadToAView();
  await aSearchCountsOnlyKernels();
  await neighboursDifferAndTheWholeNameIsShown();
  await whatWasNotReadIsShown();
  await everyRowIsExplained();
  await namesStayText();
  await aHundredThousandKernelsOpen();
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}

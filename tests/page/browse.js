// Drives the pages that tests/toolchains/kernels/the_page_works_in_a_browser.sh has written to the current folder.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {{total: {size: number, rows: {name: string, size: number}[]}, files: {size: number}[]}} Report */

const browser = await chromium.launch({ executablePath: process.argv[2], args: ["--disable-quic"] });
const page = await browser.newPage({ offline: true });
/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (message) => faults.push(message.text()));
page.on("request", (request) => request.isNavigationRequest() || faults.push(request.url()));

/** Opens a page, and gives the JSON that was printed with it. @type {(name: string) => Promise<Report>} */
async function open(name) {
  await page.goto(pathToFileURL(`${name}.html`).href);
  await page.locator("#list li").first().waitFor();
  return JSON.parse(readFileSync(`${name}.json`, "utf8"));
}

const shownSize = async () => Number(await page.locator("#summary").getAttribute("data-size"));
const trail = () => page.locator("#trail button").allTextContents();
const rows = () =>
  page.locator("#list li").evaluateAll((all) => {
    return all.map((row) => ({ name: row.getAttribute("title"), size: Number(row.dataset.size) }));
  });

/** @param {string[]} keys */
async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

async function totalsEqualTheReportsAndKeysZoom() {
  const { total, files } = await open("two");
  assert.equal(await shownSize(), total.size);
  assert.deepEqual((await rows()).map((row) => row.size), files.map((file) => file.size).sort((a, b) => b - a));
  await press("ArrowDown");
  const second = (await rows())[1];
  await press("Enter");
  assert.equal(await shownSize(), second.size);
  assert.equal((await trail()).length, 2);
  await press("Escape");
  assert.equal(await shownSize(), total.size);
}

async function theMouseZooms() {
  await open("two");
  const [largest] = await rows();
  await page.locator("#map").click({ position: { x: 9, y: 9 } });
  assert.equal(await shownSize(), largest.size);
  await page.locator("#trail button").first().click();
  assert.equal((await trail()).length, 1);
}

async function aSearchLeavesOnlyWhatMatches() {
  const { total } = await open("two");
  await press("/");
  await page.keyboard.type("SHIFT");
  assert.equal(await shownSize(), total.rows.find((row) => row.name === "shift(int*, int)")?.size);
  await press("Enter", "Enter", "Enter");
  assert.deepEqual((await rows()).map((row) => row.name), ["shift(int*, int)"]);
  await page.locator("#search").fill("no such kernel");
  assert.equal(await page.locator("#summary").textContent(), "Nothing matches");
}

async function namesStayText() {
  await open("names");
  await press("Enter");
  assert.deepEqual(await trail(), ["<i>&amp;.ptx", "nvptx64"]);
  const names = await page.locator("#list li :first-child").allTextContents();
  assert.ok(names.includes("</script><b>") && names.includes("<!--<script>"), names.join());
  assert.equal(await page.locator("b, i").count(), 0);
}

async function aHundredThousandKernelsOpen() {
  const { total } = await open("many");
  assert.equal(await shownSize(), total.size);
  assert.match(String(await page.locator("#summary").textContent()), /100,000 kernels/);
  await page.locator("#search").fill("<99999>");
  await press("Enter", "Enter", "Enter");
  assert.deepEqual((await rows()).map((row) => row.name), ["void k99<99999>()"]);
}

try {
  await totalsEqualTheReportsAndKeysZoom();
  await theMouseZooms();
  await aSearchLeavesOnlyWhatMatches();
  await namesStayText();
  await aHundredThousandKernelsOpen();
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}

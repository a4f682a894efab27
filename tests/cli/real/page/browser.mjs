// Uses the page as a person would. A script error, a request to another address or an axe violation fails it.
// Usage: <script that imports this> <scenario> <link>
import assert from "node:assert/strict";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
export const [, , name, link] = process.argv;
export const { origin } = new URL(link);
const browser = await require("playwright-core").chromium.launch({ executablePath: process.env.CHROMIUM });
export const context = await browser.newContext({
  viewport: { width: 1100, height: 720 },
  permissions: ["clipboard-read", "clipboard-write"],
});
const faults = [];
context.on("weberror", (error) => faults.push(String(error.error())));
await context.route((url) => url.origin !== origin || url.pathname === "/leak", (route) => {
  faults.push(route.request().url());
  return route.abort();
});
export const page = await context.newPage();

export const see = (text, tab = page) => tab.getByText(text).first().waitFor();
export const press = (label, tab = page) => tab.getByRole("button", { name: label, exact: true }).click();
export const message = (tab = page) => tab.getByRole("textbox", { name: "Message" });

export async function type(text, tab = page) {
  await message(tab).fill(text);
  await tab.keyboard.press("Enter");
}

export async function fromMenu(label) {
  await press("Session");
  await press(label);
}

/** Reaches a button with nothing but the keyboard, and presses it. */
export async function tabTo(label, key = "Tab") {
  const button = page.getByRole("button", { name: label, exact: true });
  for (let presses = 0; !(await button.evaluate((element) => element === document.activeElement)); presses++) {
    assert.ok(presses < 40, `${label} cannot be reached`);
    await page.keyboard.press(key);
  }
  await page.keyboard.press("Enter");
}

export async function audit(picture) {
  await page.evaluate(require("axe-core").source);
  for (const [colorScheme, width] of [["dark", 640], ["light", 1100]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 720 });
    if (process.env.PICTURES) await page.screenshot({ path: `${process.env.PICTURES}/${picture}-${colorScheme}.png` });
    const { violations } = await page.evaluate("axe.run()");
    assert.deepEqual(violations.map(({ id, nodes }) => `${picture}, ${colorScheme}: ${id} ${nodes[0].html}`), []);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width);
  }
}

export async function play(scenarios) {
  try {
    await page.goto(link);
    await scenarios[name]();
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}

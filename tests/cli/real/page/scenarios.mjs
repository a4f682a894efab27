// Uses the page as a person would. A script error, a request to another address or an axe violation fails it.
// Usage: scenarios.mjs <scenario> <link>
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const [name, link] = process.argv.slice(2);
const { origin } = new URL(link);
const browser = await require("playwright-core").chromium.launch({ executablePath: process.env.CHROMIUM });
const context = await browser.newContext({ viewport: { width: 1100, height: 720 } });
const faults = [];
context.on("weberror", (error) => faults.push(String(error.error())));
await context.route((url) => url.origin !== origin || url.pathname === "/leak", (route) => {
  faults.push(route.request().url());
  return route.abort();
});
const page = await context.newPage();

const see = (text, tab = page) => tab.getByText(text).first().waitFor();
const press = (label, tab = page) => tab.getByRole("button", { name: label, exact: true }).click();

async function type(text, tab = page) {
  await tab.getByLabel("Message").fill(text);
  await tab.keyboard.press("Enter");
}

async function fromMenu(label) {
  await press("Session");
  await press(label);
}

async function audit(picture) {
  await page.evaluate(require("axe-core").source);
  for (const [colorScheme, width] of [["dark", 640], ["light", 1100]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 720 });
    const { violations } = await page.evaluate("axe.run()");
    assert.deepEqual(violations.map(({ id, nodes }) => `${picture}, ${colorScheme}: ${id} ${nodes[0].html}`), []);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width);
    if (process.env.PICTURES) await page.screenshot({ path: `${process.env.PICTURES}/${picture}-${colorScheme}.png` });
  }
}

const scenarios = {
  async turn() {
    await see("What shall we do in project?");
    await audit("empty");
    await type("why is the last field cut? fix it");
    await see("Changed 1 file: fields.py.");
    assert.match(await page.locator(".added").innerText(), /line.rstrip/);
    await page.locator(".row").waitFor();
    await audit("turn");
    await page.getByLabel("Message").fill("/und");
    await see("Take the latest turn's changes back");
    await audit("palette");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    await see("Undone");
    page.once("dialog", (dialog) => dialog.accept("Last field"));
    await fromMenu("Rename");
    await page.getByRole("heading", { name: "Last field" }).waitFor();
  },

  async tabs() {
    await type("tidy up");
    await see("rm old # ‹U+202E›");
    await page.getByLabel("Message").fill("a draft");
    await page.reload();
    await see("Waiting for your answer");
    assert.equal(await page.getByLabel("Message").inputValue(), "a draft");
    await page.locator(".row .waiting").waitFor();
    await audit("question");
    const [other] = await Promise.all([context.waitForEvent("page"), fromMenu("Open in another tab")]);
    await press("Yes", other);
    await page.getByRole("region", { name: "Question" }).waitFor({ state: "detached" });
    await see("until [");
    await type("and be brief", other);
    await page.locator(".queued").waitFor();
    await other.close();
    writeFileSync("go", "");
    await see("All over.");
    assert.deepEqual(await page.locator(".user").allInnerTexts(), ["tidy up", "and be brief"]);
    await page.locator(".call.completed").nth(1).waitFor();
  },

  async markup() {
    await page.getByLabel("Message").waitFor();
    const token = await page.evaluate("sessionStorage.token");
    await type(`say ${token}`);
    await see("END");
    await see("<script>alert(2)</script>");
    assert.equal(await page.locator("main img, main script, a[href^=javascript]").count(), 0);
    assert.deepEqual([await context.cookies(), page.url()], [[], `${origin}/`]);
    await page.goto(`${origin}/?prompt=more&server=http://127.0.0.1:1`);
    await see("END");
    assert.equal(await page.locator(".user").count(), 1);
    await page.evaluate("sessionStorage.clear()");
    await page.goto("about:blank");
    await page.goto(link);
    await see("This link no longer works");
    await audit("locked");
    console.log(token);
  },

  async trust() {
    await see("Trust project?");
    await audit("trust");
    await press("Trust and open");
    await type("go");
    await see("bad key");
    await audit("error");
    await page.getByLabel("Open a folder").fill("nowhere");
    await page.keyboard.press("Enter");
    await see("absolute path of a folder");
  },

  async form() {
    await page.getByLabel("Permissions").selectOption("allow-all");
    const dataTransfer = await page.evaluateHandle((bytes) => {
      const data = new DataTransfer();
      data.items.add(new File([new Uint8Array(bytes)], "a.png", { type: "image/png" }));
      return data;
    }, [...readFileSync("a.png")]);
    await page.dispatchEvent(".composer", "drop", { dataTransfer });
    await page.getByAltText("Remove this image").waitFor();
    await type("order this");
    await page.getByLabel("count").fill("2");
    await page.getByLabel("size").selectOption("large");
    await audit("form");
    await page.getByLabel("count").press("Enter");
    await see("Ordered.");
  },

  async terminal() {
    await page.getByLabel("Search titles").fill("apples");
    await see("No title matches.");
    await page.getByLabel("Search titles").fill("BANANA");
    await press("about bananas");
    await see("From the terminal.");
    await type("wait");
    await page.locator(".call.in_progress").waitFor();
    await type("not sent");
    await page.locator(".queued").waitFor();
    await page.keyboard.press("Escape");
    await page.locator(".call.failed").waitFor();
    assert.equal(await page.getByLabel("Message").inputValue(), "not sent");
    page.once("dialog", (dialog) => dialog.accept());
    await fromMenu("Delete");
    await see("What shall we do");
  },
};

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

// What a person does on the page. `mod.rs` has the model's side of each scenario.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { audit, context, fromMenu, link, message, origin, page, play, press, see, tabTo, type } from "./browser.mjs";

const panel = page.getByRole("region", { name: "Panel" });
const row = (title) => page.locator(".row", { hasText: title });

async function until(happened) {
  for (let tries = 0; !(await happened()); tries++) {
    assert.ok(tries < 600, `still waiting for ${happened}`);
    await sleep(50);
  }
}

await play({
  async turn() {
    await see("What shall we do in project?");
    await audit("empty");
    await type("why is the last field cut? fix it");
    await see("Changed 1 file: fields.py.");
    assert.match(await page.locator(".added").innerText(), /line.rstrip/);
    await page.locator(".row").waitFor();
    await audit("turn");
    await message().fill("/und");
    await see("Take the latest turn's changes back");
    await audit("palette");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    await see("Undone");
    await fromMenu("Rename");
    await page.keyboard.type("Last field");
    await audit("rename");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "Last field" }).waitFor();
  },

  async tabs() {
    await type("tidy up");
    await see("rm old # ‹U+202E›");
    await message().fill("a draft");
    await page.reload();
    await see("Waiting for your answer");
    assert.equal(await message().inputValue(), "a draft");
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
    await message().waitFor();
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
    await press("Open a project");
    await page.getByLabel("Folder").fill("nowhere");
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
    await page.getByAltText("Remove this image").click();
    await page.evaluate((data) => navigator.clipboard.write([new ClipboardItem({ "image/png": data.files[0] })]), dataTransfer);
    await message().press("Control+v");
    await page.getByAltText("Remove this image").waitFor();
    await type("order this");
    await page.getByLabel("count").fill("2");
    await page.getByLabel("size").selectOption("large");
    await audit("form");
    await page.getByLabel("count").press("Enter");
    await see("Ordered.");
  },

  async terminal() {
    await page.getByLabel("Search").fill("apples");
    await see("No session matches.");
    await page.getByLabel("Search").fill("terminal");
    await page.locator(".excerpt").getByText("From the terminal").waitFor();
    await audit("search");
    await page.getByLabel("Search").fill("BANAN");
    await page.locator(".excerpt").waitFor({ state: "detached" });
    await row("about bananas").click();
    await see("From the terminal.");
    await type("wait");
    await page.locator(".call.in_progress").waitFor();
    await type("not sent");
    await page.locator(".queued").waitFor();
    await page.keyboard.press("Escape");
    await page.locator(".call.failed").waitFor();
    assert.equal(await message().inputValue(), "not sent");
    await fromMenu("Delete");
    await press("Delete for good");
    await see("What shall we do");
  },

  async changes() {
    await type("write the first");
    await see("Wrote one.");
    await type("write the second");
    await see("Wrote two.");
    await page.locator(".ending").nth(1).getByRole("button").click();
    await panel.getByText("two é.txt").waitFor();
    assert.equal(await panel.locator(".file").count(), 1);
    await press("Whole session");
    await panel.getByText("one.py").waitFor();
    await audit("changes");
    await press("Undo");
    await panel.getByText("two é.txt").waitFor({ state: "detached" });
    await press("Redo");
    await panel.getByText("two é.txt").waitFor();
    await press("Rewind to before message 2");
    await page.getByRole("button", { name: /^both/ }).click();
    await see("The model has forgotten");
    assert.deepEqual(await page.locator(".user").allInnerTexts(), ["write the first"]);
    await until(async () => (await message().inputValue()) === "write the second");
    await type("/diff");
    await page.locator(".transcript .file").getByText("one.py").waitFor();
    await type("/fork");
    await until(async () => (await page.locator(".row").count()) === 2);
    await page.locator(".row[aria-current=true]:first-of-type").waitFor();
  },

  async surroundings() {
    await type("serve it");
    await see("Serving.");
    await press("Servers, hosts, jobs and decisions");
    await panel.locator(".entry", { hasText: "broken" }).getByText("down", { exact: true }).waitFor();
    await audit("servers");
    await press("Hosts");
    await see("not connected");
    await press("Test web");
    await panel.getByText("connected", { exact: true }).waitFor();
    await audit("hosts");
    await press("Jobs");
    await see("running for");
    await audit("jobs");
    await press("Stop job-1");
    await panel.getByText("stopped").waitFor();
    await press("Decisions");
    await see("Use Postgres");
    await audit("decisions");
    await press("Forget Use Postgres");
    await press("Forget");
    await see("No decisions yet");
  },

  async keyboard() {
    await message().waitFor();
    await page.keyboard.type("/plan tidy @not");
    await see("my notes.txt");
    await audit("mention");
    await page.keyboard.press("Enter");
    assert.equal(await message().inputValue(), '/plan tidy @"my notes.txt" ');
    await page.keyboard.press("Enter");
    await see("Carry out this plan?");
    await audit("plan");
    await page.getByLabel("Comment").fill("only one step");
    await tabTo("Not yet: I will comment on it");
    await page.getByRole("region", { name: "Question" }).getByText("1. look").waitFor();
    await tabTo("Approve", "Shift+Tab");
    await page.locator(".tree").getByText("until [").waitFor();
    await page.getByRole("list", { name: "Plan" }).waitFor();
    await audit("subagent");
    writeFileSync("go", "");
    await see("Tidy now.");
    await page.reload();
    await page.locator("summary", { hasText: "general-1" }).press("Enter");
    await page.locator(".tree").getByText("until [").waitFor();
    await tabTo("Copy the reply");
    await until(async () => (await page.evaluate("navigator.clipboard.readText()")) === "Tidy now.");
    await page.keyboard.press("Control+k");
    assert.equal(await page.evaluate("document.activeElement.ariaLabel"), "Search");
  },

  async setup() {
    await see("Welcome to Stratum");
    await audit("start");
    await page.getByRole("button", { name: "Just talk" }).click();
    await see("No Ollama");
    await audit("setup");
    await page.getByLabel("Address").fill(process.env.MODEL_URL);
    await page.getByLabel("API key").fill("${NOT_SET}");
    await press("Connect");
    await see("the variable NOT_SET is not set");
    await page.getByLabel("API key").fill("a-wrong-key-0123456789");
    await press("Connect");
    await page.getByRole("combobox").selectOption("large");
    await press("Test and save");
    await see("no such key");
    assert.doesNotMatch(await page.getByRole("alert").innerText(), /a-wrong-key/);
    await audit("setup-error");
    await page.getByLabel("API key").fill("${DESK_KEY}");
    await press("Connect");
    await page.getByRole("combobox").selectOption("large");
    await press("Test and save");
    await see("What is on your mind?");
    await message().fill("write a poem");
    await page.reload();
    await until(async () => (await message().inputValue()) === "write a poem");
    await press("Send");
    await see("Changed 1 file: poem.txt.");
    await see("Conversations");
    await audit("conversation");
    await press("New conversation");
    await see("What is on your mind?");
  },

  async found() {
    await press("Add a model");
    await page.getByRole("button", { name: "local" }).click();
    await audit("found");
    await press("Test and save");
    await until(async () => (await page.getByLabel("Model").inputValue().catch(() => "")) === "other");
    await type("hello");
    await see("From the other.");
  },

  async secrets() {
    const frames = [];
    page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => frames.push(payload)));
    await page.reload();
    await type("copy the config");
    await page.getByRole("button", { name: "Review" }).click();
    await panel.getByText("copied.txt").waitFor();
    await press("Decisions");
    await see("The key");
    await press("Add a model");
    await see("No Ollama");
    console.log(frames.join("\n"));
  },

  async lost() {
    let cut;
    let isDown = false;
    await page.routeWebSocket(/acp$/, (socket) => {
      if (isDown) return socket.close();
      const server = socket.connectToServer();
      cut = () => Promise.all([socket.close(), server.close()]);
    });
    await page.reload();
    await type("!echo by hand");
    await page.locator(".call.completed").waitFor();
    await type("count");
    await page.locator(".call.in_progress").getByText("first", { exact: true }).waitFor();
    await page.reload();
    await page.locator(".call.in_progress").getByText("first", { exact: true }).waitFor();
    isDown = true;
    await cut();
    await see("Stratum does not answer");
    await type("typed meanwhile");
    await audit("lost");
    writeFileSync("go", "");
    isDown = false;
    await press("Yes");
    await see("Counted.");
    assert.deepEqual(await page.locator(".user").allInnerTexts(), ["!echo by hand", "count"]);
    assert.equal(await message().inputValue(), "typed meanwhile");
  },

  async several() {
    await type("slow one");
    await row("slow one").getByText("working").waitFor();
    await press("New session");
    await type("risky one");
    await row("risky one").getByText("waiting").waitFor();
    await audit("several");
    writeFileSync("go", "");
    await row("slow one").click();
    await see("Slow is done.");
    await row("risky one").click();
    await press("No");
    await see("Left alone.");
  },

  async held() {
    const resume = () => execFileSync(process.env.STRATUM, ["run", "--resume", "about bananas", "more"], { stdio: "pipe" });
    await row("still running").click();
    await see("in use by another Stratum");
    await page.locator(".user").getByText("still running").waitFor();
    await audit("held");
    writeFileSync("go", "");
    await until(() => existsSync("over"));
    await press("Open it again");
    await see("Ran to its end.");
    await row("about bananas").click();
    await see("From the terminal.");
    assert.throws(resume, /in use by another/);
    await press("New session");
    await until(() => {
      try {
        return resume();
      } catch {
        return false;
      }
    });
  },

  async long() {
    await row("message 0").click();
    await see("answer 99");
    const scroller = page.getByRole("region", { name: "Conversation" });
    const distanceToEnd = () => scroller.evaluate((view) => view.scrollHeight - view.scrollTop - view.clientHeight);
    assert.ok((await distanceToEnd()) < 2);
    await type("go on");
    await see("The start");
    await press("Show earlier");
    const read = page.getByText("answer 85", { exact: true });
    const before = await read.boundingBox();
    writeFileSync("go", "");
    await see("The end");
    assert.deepEqual(await read.boundingBox(), before);
    await see("answer 0");
    await press("Go to the end");
    await until(async () => (await distanceToEnd()) < 2);
    await page.locator(".hljs-keyword").getByText("def").waitFor();
    await audit("markdown");
  },

  async sudo() {
    await type("make it");
    await see("web is in the environment live");
    await press("Yes");
    await page.getByLabel("Name").fill("web");
    await page.keyboard.press("Enter");
    await page.locator("input[type=password]").fill(process.env.PASSWORD);
    await audit("password");
    await page.keyboard.press("Enter");
    await see("Made.");
  },

  async hello() {
    await type("hello");
    await see("Through the tunnel.");
  },
});

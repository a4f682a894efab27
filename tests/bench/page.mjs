// Measures the page with the one session that is listed, and prints the figures as JSON.
import { context, page, play, see, type } from "../cli/real/page/browser.mjs";

const OPENINGS = 9;

/** From the click until the frame that has the last answer. */
function timeOpening() {
  return page.evaluate(async () => {
    const started = performance.now();
    document.querySelector(".row").click();
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector(".reply")) await frame();
    await frame();
    return performance.now() - started;
  });
}

await play({
  async measure() {
    const openings = [];
    while (openings.length < OPENINGS) {
      await page.getByRole("button", { name: "New session", exact: true }).click();
      await see("What shall we do");
      await page.waitForTimeout(300);
      await page.locator(".row").waitFor();
      openings.push(await timeOpening());
    }
    const devtools = await context.newCDPSession(page);
    await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
    const busySeconds = async () => (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
    const before = await busySeconds();
    await type("go");
    await page.waitForFunction(() => document.querySelector(".transcript").textContent.includes("Over."), null, { polling: 500 });
    const streamingMs = 1000 * ((await busySeconds()) - before);
    console.log(JSON.stringify({ openingMs: openings.sort((a, b) => a - b)[OPENINGS >> 1], streamingMs }));
  },
});

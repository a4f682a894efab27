// Does one task with the protocol's own SDK, allows what asks, and prints what it saw.
// Usage: client.mjs <the SDK's file> <stratum> <task>
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";

const [sdk, stratum, text] = process.argv.slice(2);
const { client, methods, ndJsonStream, PROTOCOL_VERSION } = await import(sdk);
const child = spawn(stratum, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
const updates = [];

const result = await client({ name: "test" })
  .onNotification(methods.client.session.update, ({ params }) => void updates.push(params.update))
  .onRequest(methods.client.session.requestPermission, ({ params }) => {
    const { optionId } = params.options.find((option) => option.kind === "allow_once");
    return { outcome: { outcome: "selected", optionId } };
  })
  .connectWith(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
    await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION });
    const { sessionId } = await agent.request(methods.agent.session.new, { cwd: process.cwd(), mcpServers: [] });
    return agent.request(methods.agent.session.prompt, { sessionId, prompt: [{ type: "text", text }] });
  });
child.stdin.end();
console.log(JSON.stringify({ result, updates }));

// curfew-mcp through the TypeScript SDK's client: node typescript_client.mjs SERVER
// It is started with HTTPS_PROXY, VIRTUAL_ENV and MADE_UP_TOKEN, which the SDK does not pass on.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
const replies = [{ action: "decline" }, { action: "accept", content: {} }];
client.setRequestHandler(ElicitRequestSchema, () => replies.shift());
const args = ["--client-env", "--answer-within=3"];
await client.connect(new StdioClientTransport({ command: process.argv[2], args }));
// The client then holds each answer to its tool's output schema.
const { tools } = await client.listTools();
assert.ok(tools.every((tool) => tool.title && tool.annotations && tool.outputSchema));
const call = async (name, input, options) =>
  (await client.callTool({ name, arguments: input }, undefined, options)).structuredContent;

const show = { command: "echo $HTTPS_PROXY $VIRTUAL_ENV $MADE_UP_TOKEN" };
for (const granted of [false, true]) {
  assert.equal((await call("run", show)).output, "http://proxy.test:1 /made/up\n");
  const wish = { kind: "variable", target: "MADE_UP_TOKEN", reason: "to log in" };
  assert.equal((await call("request_access", wish)).granted, granted);
}
assert.match((await call("run", show)).output, /hunter2/);

let progress = 0;
const command = "echo first; until [ -e go ]; do sleep 0.1; done; echo last";
const { job, ...slow } = await call("run", { command }, { onprogress: () => progress++ });
assert.deepEqual([slow.status, slow.output, progress > 0], ["running", "first\n", true]);
await call("run", { command: "touch go" });
assert.equal((await call("read", { job, wait: 40 })).output, "last\n");
await client.close();
console.log("passed");

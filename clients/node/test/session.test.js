import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { Session } from "../lib/index.js";
import { HANG, inFolder, processes, waitUntil } from "./support.js";

inFolder("the directory, variables and functions carry over", async () => {
  const shell = new Session({ profile: "agent", env: { GIVEN: "0" } });
  await shell.run("mkdir é; cd é; export A=$'1\\n\\xff' B=2; f() { echo $GIVEN; }; false");
  await shell.run("unset B");
  const { stdout } = await shell.run('echo "${PWD##*/},$A,${B-no}"; f', { binary: true });
  assert.deepEqual(stdout, Buffer.from("\xc3\xa9,1\n\xff,no\n0\n", "latin1"));
  assert.equal((await shell.run("pwd; cd /", { cwd: ".." })).stdout, `${process.cwd()}\n`);
  assert.equal((await shell.start("cd /; f").wait()).stdout, "0\n");
  assert.equal(shell.cwd, `${process.cwd()}/é`);
  assert.match((await shell.run("true\nabsent")).stdout, /line 2: absent/);
});

inFolder("calls at once each keep their variable, and leave no fd", async () => {
  const shell = new Session();
  await shell.run("true");
  const fds = readdirSync("/proc/self/fd").length;
  await Promise.all([0, 1, 2, 3].map((n) => shell.run(`export V${n}=${n}`)));
  assert.equal((await shell.start("echo $V0$V1$V2$V3").wait()).stdout, "0123\n");
  await waitUntil(() => readdirSync("/proc/self/fd").length === fds);
});

inFolder("only allow widens what a job may do", async () => {
  for (const name of ["repo/.git", "repo/sub/.git", "outside"]) mkdirSync(name, { recursive: true });
  const shell = new Session({ profile: "agent", write: false, cwd: "repo/sub" });
  await shell.run("mv .git gone; cd ../../outside");
  for (const path of ["file", "../repo/file"]) assert.equal((await shell.run(`touch ${path}`)).ok, false);
  assert.throws(() => shell.allow({ write: "absent/file" }), /No such file/);
  shell.allow({ write: ["outside"], allowHost: "a.test" });
  const { ok, enforcement } = await shell.run("touch file");
  assert.deepEqual([ok, enforcement.allow_host], [true, undefined]);
  assert.throws(() => new Session({ wall: 0 }), /--wall/);
});

inFolder("closing ends every job, even one whose output nobody reads", async () => {
  const shell = new Session({ profile: "agent" });
  const flood = shell.start("yes");
  const call = shell.run(HANG);
  await waitUntil(() => existsSync("begun") && flood.stdout.readableLength >= 16 << 20);
  await shell.close();
  assert.deepEqual([processes(), (await call).outcome], [[], "cancelled"]);
  await assert.rejects(shell.run("true"), /closed/);
});

inFolder("killing its process leaves nothing", async () => {
  const client = new URL("../lib/index.js", import.meta.url);
  const code = `import("${client}").then(({ Session }) => new Session().start("${HANG}"))`;
  const caller = spawn(process.execPath, ["-e", code]);
  await waitUntil(() => existsSync("begun"));
  caller.kill("SIGKILL");
  await once(caller, "close");
  await waitUntil(() => processes().length === 0);
});

// run and check.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { getEventListeners, once } from "node:events";
import fs from "node:fs";
import { pathToFileURL } from "node:url";
import { AbortError, check, run } from "curfew-jobs";
import { HANG, STUBBORN, inFolder, processes, waitUntil } from "./support.js";

inFolder("a failed job and a limit are results", async () => {
  const failed = await run("echo é; echo oops >&2; exit 3");
  assert.deepEqual([failed.ok, failed.exit_status], [false, 3]);
  assert.deepEqual([failed.stdout, failed.stderr], ["é\n", "oops\n"]);
  assert.equal((await run(["true"])).ok, true);
  const slow = await run(["job", "hang"], { wall: 0.1 });
  assert.deepEqual([slow.limit, slow.enforcement.wall?.value], ["wall_time", 0.1]);
});

inFolder("text can be longer than an argument", async () => {
  const body = "a line of a heredoc\n".repeat(150_000);
  const text = `cat >file <<'END'\n${body}END\ncat`;
  assert.equal((await run(text, { input: "input" })).stdout, "input");
  assert.ok(fs.readFileSync("file", "utf8") === body);
  assert.equal((await check(`${text}\nnohup true`)).findings[0].line, 150_004);
  assert.match(`${(await run(text, { wall: 0 })).message}`, /--wall/);
});

inFolder("long text means what short text does", async () => {
  for (const text of [
    "printf 'a\r\nb' #\r\n",
    "printf 'a\r\n'; printf b\r",
    "\ufeffecho a 2>/dev/null; echo $?",
  ]) {
    const long = text.replace(" ", " ".repeat(40_000));
    assert.equal((await run(long)).stdout, (await run(text)).stdout);
  }
});

inFolder("input is a regular file, which the job only reads", async () => {
  const text = "stat -Lc '%F %s' /dev/stdin; printf 123 >&0 || cat";
  assert.equal((await run(text, { input: "ab" })).stdout, "regular file 2\nab");
});

inFolder("stdout can be exact bytes", async () => {
  const input = Buffer.from([...Array(25_600).keys(), ...Buffer.from("\x1b[1ma\rb\r\n")]);
  for (const profile of [undefined, "agent"]) {
    const result = await run("cat; echo é >&2; exit 3", { input, binary: true, profile });
    assert.deepEqual([result.stdout, result.stderr, result.exit_status], [input, "é\n", 3]);
  }
  assert.deepEqual((await run("\0", { binary: true })).stdout, Buffer.alloc(0));
});

inFolder("no variable stands on a command line", async () => {
  const secret = `made-up-${crypto.randomUUID()}`;
  const text = 'echo "$A"; cat /proc/[0-9]*/cmdline 2>/dev/null';
  const { stdout } = await run(text, { env: { A: secret }, output: "none" });
  assert.match(stdout, /--parent=/);
  assert.equal(stdout.split(secret).length - 1, 1);
});

inFolder("cpus can be a list", async () => {
  const status = fs.readFileSync("/proc/self/status", "utf8");
  const cpu = Number(/Cpus_allowed_list:\s*(\d+)/.exec(status)?.[1]);
  assert.equal((await run(["nproc"], { cpus: [cpu, cpu] })).stdout, "1\n");
});

inFolder("an empty list never widens access", async () => {
  for (const [options, message] of /** @type {[any, RegExp][]} */ ([
    [{ allowHost: [] }, /allowHost is empty.*network: "none"/],
    [{ allowHost: new Set().values() }, /allowHost is empty/],
    [{ allowSocket: new Set() }, /allowSocket is empty.*noOutsideSockets/],
    [{ root: {} }, /root is empty/],
  ])) {
    const result = await run("touch ran", options);
    assert.equal(result.outcome, "error");
    assert.match(`${result.message}`, message);
  }
  assert.equal((await check("true", { root: [] })).allowed, false);
  assert.deepEqual(fs.readdirSync("."), []);
  assert.equal((await run("true", { env: {}, allowEnv: [], hide: [] })).ok, true);
});

inFolder("any iterable is a list", async () => {
  for (const env of /** @type {any[]} */ ([new Set(["A=1"]).values(), new Map([["A", 1]])])) {
    assert.equal((await run("echo $A", { env })).stdout, "1\n");
  }
  const inherited = await run("echo $TMPDIR", { env: process.env });
  assert.equal(inherited.stdout, `${process.env.TMPDIR}\n`);
});

inFolder("what no program can be given is a result with every field", async () => {
  const real = await run(["true"]);
  for (const [result, status, cause] of /** @type {const} */ ([
    [await run("touch ran; echo \0"), 125, /NUL/],
    [await run("touch ran", { env: { A: "\0" } }), 125, /env holds a NUL/],
    [await run("touch ran", { env: { "A=B": "C" } }), 125, /A=B/],
    [await run(["touch", "ran", "x".repeat(200_000)]), 126, /longer than the kernel allows/],
  ])) {
    assert.deepEqual([result.ok, result.exit_status], [false, status]);
    assert.match(`${result.message}`, cause);
    assert.deepEqual(Object.keys(result).sort(), Object.keys(real).sort());
    assert.deepEqual(Object.keys(result.usage).sort(), Object.keys(real.usage).sort());
  }
  assert.deepEqual(fs.readdirSync("."), []);
});

inFolder("a command is never taken for an option", async () => {
  for (const command of [["--version"], ["doctor"], "--version", "-x"]) {
    assert.equal((await run(command)).exit_status, 127);
  }
});

inFolder("a mistake in the call is named", async () => {
  for (const [options, message] of /** @type {[any, RegExp][]} */ ([
    [{ memroy: 1 }, /unknown option 'memroy'/],
    [{ file_size: 1 }, /did you mean 'fileSize'/],
    [{ timeout: undefined }, /did you mean 'wall'/],
    [{ constructor: 1 }, /unknown option/],
    [{ scratch: "no" }, /scratch is true or false/],
    [{ cwd: ["a"] }, /cwd takes/],
    [{ hide: Promise.resolve([]) }, /hide takes/],
    [new Map([["wall", 1]]), /options are an object/],
    [{ input: 5 }, /input is text or bytes/],
  ])) {
    await assert.rejects(run("true", options), { name: "TypeError", message });
  }
  await assert.rejects(run("echo", /** @type {any} */ (["word"])), /options are an object/);
});

inFolder("values are spelt as the supervisor reads them", async () => {
  fs.mkdirSync("--a b");
  const env = { A: "--x=y", B: 70, C: undefined };
  const options = { env, wall: Infinity, cpu: 100.25, cwd: pathToFileURL("--a b") };
  const result = await run('echo "$A,$B,${C-unset},${PWD##*/}"', options);
  assert.equal(result.stdout, "--x=y,70,unset,--a b\n");
  assert.deepEqual([result.enforcement.wall, result.enforcement.cpu?.value], [undefined, 100.25]);

  fs.writeFileSync("flags", "--scratch --env A=1\n");
  const text = 'echo "${HOME:+home},$A"';
  assert.equal((await run(text, { profile: "./flags" })).stdout, "home,1\n");
  assert.equal((await run(text, { profile: "./flags", scratch: false, env: false })).stdout, ",\n");
});

inFolder("input and fds reach the job", async () => {
  const input = new Uint8Array(5_000_000);
  assert.equal((await run(["wc", "-c"], { input })).stdout, "5000000\n");
  assert.equal((await run(["true"], { input })).ok, true);
  const fd = fs.openSync("file", "w+");
  assert.equal((await run(`echo one >/dev/fd/${fd}`, { passFd: fd })).ok, true);
  assert.equal((await run(["cat"], { stdin: `/dev/fd/${fd}` })).stdout, "one\n");
  assert.match(`${(await run("true", { passFd: 999 })).message}`, /fd 999/);
});

inFolder("check runs nothing", async () => {
  const verdict = await check("touch ran; nohup true");
  assert.deepEqual([verdict.allowed, verdict.findings[0].rule], [false, "shell.blocked_command.nohup"]);
  assert.equal((await check(["nohup", "touch", "ran"], { allow: "shell" })).allowed, true);
  assert.match(`${(await check("\0")).error}`, /NUL/);
  assert.deepEqual(fs.readdirSync("."), []);
});

inFolder("fifty jobs run at once, and one signal aborts them all", async () => {
  const controller = new AbortController();
  const warnings = /** @type {Error[]} */ ([]);
  process.on("warning", (warning) => warnings.push(warning));
  const jobs = Array.from({ length: 50 }, (_, n) =>
    run(`printf ${n}; touch ${n}; exec sleep 60`, { signal: controller.signal }).catch((e) => e),
  );
  await waitUntil(() => fs.readdirSync(".").length === 50);
  controller.abort("enough");
  for (const [n, error] of (await Promise.all(jobs)).entries()) {
    assert.ok(error instanceof AbortError);
    assert.deepEqual([error.cause, error.result.stdout], ["enough", `${n}`]);
  }
  assert.deepEqual([warnings, getEventListeners(controller.signal, "abort")], [[], []]);
});

inFolder("an abort rejects only once the job is gone", async () => {
  await assert.rejects(run("touch ran", { signal: AbortSignal.abort() }), { name: "AbortError" });
  assert.deepEqual(fs.readdirSync("."), []);
  const controller = new AbortController();
  const running = run(STUBBORN, { signal: controller.signal, cancelGrace: 0.3 });
  await waitUntil(() => fs.existsSync("begun"));
  controller.abort();
  await assert.rejects(running, { name: "AbortError" });
});

inFolder("no job outlives its caller", async () => {
  const client = JSON.stringify(import.meta.resolve("curfew-jobs"));
  const begin = `import { run } from ${client}; run(${JSON.stringify(HANG)});`;
  const killed = spawn(process.execPath, ["--input-type=module", "-e", begin]);
  await waitUntil(() => fs.existsSync("begun"));
  killed.kill("SIGKILL");
  const hasty = spawn(process.execPath, ["--input-type=module", "-e", `${begin} process.exit()`]);
  await once(hasty, "exit");
  await waitUntil(() => processes().length === 0);
});

// The conformance adapter: one JSON request a line in, one JSON response a line out.

import { Input, toJson } from "./json.js";
import { operations } from "./operations.js";
import { Refusal } from "./refusal.js";

const hello = {
  name: "TypeScript example",
  version: 1,
  operations: Object.keys(operations),
  profiles: ["paper", "summed"],
};

async function answer(op: string, input: Input): Promise<object> {
  if (op === "hello") return { output: hello };
  const operation = Object.hasOwn(operations, op) ? operations[op] : undefined;
  if (!operation) return { error: "BAD_REQUEST", detail: `${op} is not offered` };
  try {
    return { output: await operation(input) };
  } catch (error) {
    if (error instanceof Refusal) return { error: error.code, detail: error.message };
    return { error: "INTERNAL_ERROR", detail: String(error) };
  }
}

async function respond(line: string): Promise<object> {
  try {
    const request = new Input(JSON.parse(line));
    const id = request.integer("id");
    return { id, ...(await answer(request.text("op"), request.record("input"))) };
  } catch (error) {
    return { id: null, error: "BAD_REQUEST", detail: String(error) };
  }
}

/** Only LF ends a line. Node 24's `readline` also splits at U+2028, which JSON text may hold. */
async function* linesOf(stream: AsyncIterable<string>): AsyncGenerator<string> {
  let unfinished = "";
  for await (const text of stream) {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop()!;
    yield* lines;
  }
  if (unfinished) yield unfinished;
}

for await (const line of linesOf(process.stdin.setEncoding("utf8"))) {
  process.stdout.write(`${toJson(await respond(line))}\n`);
}

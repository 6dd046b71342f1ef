// Usage: node trace-processor.mjs FOLDER TRACE SQL. Prints the text that the query selects.
// It drives the WebAssembly build of Perfetto's trace_processor in FOLDER, by its RPC (trace_processor.proto).
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { runInThisContext } from "node:vm";
import Pbf from "pbf";

const [folder, trace, sql] = process.argv.slice(2);
const METHOD = { append: 1, finalize: 2, query: 3 };

// The engine takes itself for a web worker.
class XMLHttpRequest {
  response = readFileSync(join(folder, "trace_processor.wasm"));
  open() {}
  send() {}
}
Object.assign(globalThis, { self: globalThis, location: { href: "" }, importScripts() {}, XMLHttpRequest });
runInThisContext(`(function (process) { ${readFileSync(join(folder, "engine_bundle.js"), "utf8")}\n})()`);
await sleep(0);

const replies = [];
const port = { postMessage: (bytes) => replies.push(bytes) };
globalThis.onmessage({ data: port });

let sequence = 0;
function call(method, writeArguments) {
  const pbf = new Pbf();
  pbf.writeMessage(1, () => {
    pbf.writeVarintField(1, sequence++);
    pbf.writeVarintField(2, method);
    writeArguments?.(pbf);
  });
  port.onmessage({ data: pbf.finish() });
}

/** The bytes at a path of field numbers, wherever it occurs. */
function fieldsAt(bytes, [number, ...rest]) {
  const found = new Pbf(bytes).readFields((tag, all, pbf) => tag === number && all.push(pbf.readBytes()), []);
  return rest.length === 0 ? found : found.flatMap((inner) => fieldsAt(inner, rest));
}

call(METHOD.append, (pbf) => pbf.writeBytesField(101, readFileSync(trace)));
call(METHOD.finalize);
call(METHOD.query, (pbf) => pbf.writeMessage(103, () => pbf.writeStringField(1, sql)));

const textAt = (...path) => Buffer.concat(fieldsAt(Buffer.concat(replies), [1, ...path])).toString();
const error = textAt(5) + textAt(201, 2) + textAt(203, 2);
if (error) throw new Error(error);
console.log(textAt(203, 3, 5).replaceAll("\0", ""));

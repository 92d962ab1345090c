// node worker.mjs (node | chromium) JOB: the web's counterpart of tools/parity/worker.py.

import { readFileSync } from "node:fs";
import { answerJob } from "./answers.mjs";
import { ORIGIN, require, withPage } from "./browser.mjs";

const [host, path] = process.argv.slice(2);
const job = JSON.parse(readFileSync(path, "utf8"));

async function inBrowser(page) {
  await page.goto(ORIGIN);
  return page.evaluate(async ([script, job]) => {
    const ort = await import("/node_modules/onnxruntime-web/dist/ort.wasm.min.mjs");
    return (await import(script)).answerJob(ort, job);
  }, [new URL("answers.mjs", import.meta.url).pathname, job]);
}

const answers = await (host === "node" ? answerJob(require("onnxruntime-web"), job) : withPage(inBrowser));
console.log(JSON.stringify(answers));

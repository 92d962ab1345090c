// Answers a parity job with onnxruntime-web. The same code runs in Node.js and in the browser.

const ARRAYS = { float32: Float32Array, int64: BigInt64Array, int32: Int32Array, int8: Int8Array, uint8: Uint8Array, bool: Uint8Array };

function decode(ort, { dtype, shape, base64 }) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new ort.Tensor(dtype, new ARRAYS[dtype](bytes.buffer), shape);
}

function encode({ type, dims, data }) {
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return { dtype: type, shape: dims, base64: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
}

async function answerCase(ort, model, calls) {
  const session = await ort.InferenceSession.create(model);
  const results = [];
  for (const call of calls) {
    const feeds = Object.fromEntries(Object.entries(call).map(([name, entry]) => [name, decode(ort, entry)]));
    const outputs = await session.run(feeds);
    results.push(session.outputNames.map((name) => encode(outputs[name])));
  }
  return results;
}

export async function answerJob(ort, job) {
  ort.env.wasm.numThreads = 1;
  const answers = [];
  for (const { model, calls } of job) answers.push(await answerCase(ort, model, calls).catch(String));
  return { [`onnxruntime-web ${ort.env.versions.web}`]: answers };
}

const RUNTIME = "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";
const MODEL = "../../../models/digits.onnx";

const [pad, seen, digit, scores, status, clear] = ["pad", "seen", "digit", "scores", "status", "clear"].map((id) =>
  document.getElementById(id),
);
const bars = Array.from({ length: 10 }, (_, value) => {
  const label = scores.appendChild(document.createElement("label"));
  label.append(value, Object.assign(document.createElement("progress"), { value: 0 }));
  return label.lastChild;
});
let strokes = [];

function paint(canvas, width, place = (point) => point) {
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  Object.assign(pen, { lineWidth: width, lineCap: "round", lineJoin: "round" });
  pen.beginPath();
  for (const stroke of strokes) {
    pen.moveTo(...place(stroke[0]));
    for (const point of stroke) pen.lineTo(...place(point));
  }
  pen.stroke();
  return pen;
}

// As the training digits were made: fitted to 32 x 32 dots, then the inked dots of each 4 x 4 block counted.
function toPixels() {
  const [x, y] = [0, 1].map((axis) => {
    const values = strokes.flat().map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { middle: (low + high) / 2, size: Math.max(high - low, 1) };
  });
  const down = 27 / Math.max(y.size, x.size / 2);
  const across = Math.min(down, 16 / x.size);
  const place = (point) => [16 + (point[0] - x.middle) * across, 16 + (point[1] - y.middle) * down];
  const dots = paint(new OffscreenCanvas(32, 32), 5, place).getImageData(0, 0, 32, 32).data;
  const pixels = new Float32Array(64);
  for (let dot = 0; dot < 32 * 32; dot++) pixels[(dot >> 7) * 8 + ((dot & 31) >> 2)] += dots[4 * dot + 3] > 127;
  return pixels;
}

function show(pixels, logits) {
  const image = new ImageData(8, 8);
  pixels.forEach((ink, index) => (image.data[4 * index + 3] = ink * 16));
  seen.getContext("2d").putImageData(image, 0, 0);
  const top = Math.max(...logits);
  const weights = logits.map((logit) => Math.exp(logit - top));
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  bars.forEach((bar, value) => (bar.value = total ? weights[value] / total : 0));
  digit.value = total ? logits.indexOf(top) : "";
}

async function start() {
  const ort = await import(RUNTIME);
  const session = await ort.InferenceSession.create(MODEL);

  async function read() {
    const pixels = toPixels();
    const outputs = await session.run({ x: new ort.Tensor("float32", pixels, [1, 64]) });
    show(pixels, Array.from(outputs.scores.data));
  }

  pad.onpointerdown = (event) => {
    pad.setPointerCapture(event.pointerId);
    strokes.push([]);
    pad.onpointermove(event);
  };
  pad.onpointermove = (event) => {
    if (!pad.hasPointerCapture(event.pointerId)) return;
    strokes.at(-1)?.push([event.offsetX, event.offsetY]);
    paint(pad, 22);
  };
  pad.onlostpointercapture = () => strokes.length && read();
  clear.onclick = () => {
    strokes = [];
    paint(pad, 22);
    show([], []);
  };
  status.textContent = `Ready: models/digits.onnx on onnxruntime-web ${ort.env.versions.web}.`;
}

start().catch((error) => {
  status.textContent = `Could not start (${error.message}). docs/deployment.md says how to install and serve this page.`;
});

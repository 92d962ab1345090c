// node draw_digits.mjs SCREENSHOT: draws each digit on the example page with the mouse, and prints what it read.

import { ORIGIN, withPage } from "../../tools/web/browser.mjs";

const arc = (x, y, width, height, from, to) =>
  Array.from({ length: 13 }, (_, step) => {
    const angle = ((from + ((to - from) * step) / 12) * Math.PI) / 180;
    return [x + width * Math.cos(angle), y + height * Math.sin(angle)];
  });

const DIGITS = [
  [arc(140, 140, 55, 90, 0, 360)],
  [[[115, 95], [150, 50], [150, 230]]],
  [[...arc(135, 95, 48, 45, 190, 390), [90, 225], [200, 225]]],
  [[...arc(135, 92, 48, 42, 200, 450), ...arc(135, 182, 55, 48, 270, 520)]],
  [[[140, 50], [80, 175], [205, 175]], [[170, 110], [160, 235]]],
  [[[190, 50], [100, 50], [95, 135], ...arc(132, 178, 55, 50, 240, 510)]],
  [[[150, 45], [110, 95], ...arc(143, 185, 52, 45, 190, -160)]],
  [[[85, 55], [195, 55], [120, 230]], [[105, 145], [200, 145]]],
  [arc(140, 92, 42, 42, 0, 360), arc(140, 183, 50, 48, 0, 360)],
  [[...arc(135, 95, 48, 44, 0, 360), [185, 170], [170, 220], [105, 230]]],
];

await withPage(async (page) => {
  await page.goto(ORIGIN + new URL("../../docs/examples/digits/index.html", import.meta.url).pathname);
  await page.getByText("Ready").waitFor();
  const pad = await page.locator("#pad").boundingBox();
  const read = [];
  for (const strokes of DIGITS) {
    await page.locator("#clear").dispatchEvent("click");
    for (const stroke of strokes) {
      for (const [index, [x, y]] of stroke.entries()) {
        await page.mouse.move(pad.x + x, pad.y + y);
        if (index === 0) await page.mouse.down();
      }
      await page.mouse.up();
    }
    read.push(await page.locator("#digit:not(:empty)").textContent());
  }
  await page.screenshot({ path: process.argv[2] });
  await page.click("#clear");
  console.log(JSON.stringify({ read, cleared: await page.locator("#digit").textContent() }));
});

// A headless Chromium whose every request is answered from disk: a URL's path is a file's path.
// The environment names the browser (CHROMIUM) and the folder that holds node_modules (WEB_PACKAGES).

import { existsSync } from "node:fs";
import { createRequire } from "node:module";

export const ORIGIN = "http://localhost";
export const require = createRequire(`${process.env.WEB_PACKAGES}/`);

export async function withPage(action) {
  const browser = await require("playwright-core").chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 820, height: 560 } });
    await page.route("**", (route) => {
      const url = new URL(route.request().url());
      const path = decodeURIComponent(url.pathname).replace(/.*(?=\/node_modules\/)/, process.env.WEB_PACKAGES);
      if (url.origin !== ORIGIN) throw new Error(`the page asked for ${url}`);
      if (path === "/") return route.fulfill({ contentType: "text/html", body: "" });
      return route.fulfill(existsSync(path) ? { path } : { status: 404 });
    });
    return await action(page);
  } finally {
    await browser.close();
  }
}

// What every script shares. `tests/it/browser.rs` starts a script, and plays GitHub's and the model's parts: each line
// printed here is a cue, and the answer comes on standard input.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

export const [link, github, executablePath] = process.argv.slice(2);
export const service = new URL(link).origin;
const require = createRequire(`${process.cwd()}/target/browser/`);
const answers = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

export async function cue(name) {
  console.log(name);
  return (await answers.next()).value;
}

const browser = await require("playwright-core").chromium.launch({ executablePath });
export const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
page.setDefaultTimeout(60000);
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (it) => it.text().includes("Content Security Policy") && faults.push(it.text()));
page.on("request", (it) => [service, github].includes(new URL(it.url()).origin) || faults.push(it.url()));

export const press = (name) => page.getByRole("button", { name, exact: true }).click();
export const follow = (name) => page.getByRole("link", { name }).first().click();
export const see = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
export const unfold = (name) => page.locator("details:not([open]) > summary", { hasText: name }).first().click();

export async function signIn() {
  await page.goto(link);
  await follow("Sign in with GitHub");
  await see("Sign out");
}

// Keeps the page in target/screenshots, wide and narrow, light and dark, and checks each against WCAG AA.
export async function look(name) {
  await page.evaluate(require("axe-core").source);
  for (const width of [390, 1280]) {
    for (const colorScheme of ["dark", "light"]) {
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ colorScheme });
      const path = `target/screenshots/${name}-${width}-${colorScheme}.png`;
      await page.screenshot({ path, fullPage: true, caret: "initial" });
      if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) faults.push(`${path} overflows`);
      const { violations } = await page.evaluate(() => axe.run({ runOnly: ["wcag2a", "wcag2aa"], preload: false }));
      faults.push(...violations.map(({ id, nodes }) => `${path}: ${id} at ${nodes[0].target}: ${nodes[0].failureSummary}`));
    }
  }
}

export async function finish() {
  await browser.close();
  assert.deepEqual(faults, []);
  console.log("done");
  process.exit();
}

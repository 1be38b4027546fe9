// Takes Chromium through the dashboard. `tests/it/browser.rs` starts it, and plays GitHub's and the model's parts:
// each line printed here is a cue, and the answer comes on standard input.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [link, github, executablePath] = process.argv.slice(2);
const { chromium } = createRequire(`${process.cwd()}/target/browser/`)("playwright-core");
const answers = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const service = new URL(link).origin;

async function cue(name) {
  console.log(name);
  return (await answers.next()).value;
}

const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (it) => it.text().includes("Content Security Policy") && faults.push(it.text()));
page.on("request", (it) => [service, github].includes(new URL(it.url()).origin) || faults.push(it.url()));

// Each page is kept in target/screenshots: wide and light, then narrow and dark.
async function look(name) {
  for (const [width, colorScheme] of [
    [390, "dark"],
    [1200, "light"],
  ]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `target/screenshots/${name}-${width}.png`, fullPage: true, caret: "initial" });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} overflows`);
  }
}

const press = (name) => page.getByRole("button", { name, exact: true }).click();
const follow = (name) => page.getByRole("link", { name }).first().click();
const see = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();

await page.goto(link);
await look("setup");
await page.getByLabel("Public address").fill(service);
await page.getByLabel("Organisation").fill("acme");
await page.getByLabel("For Enterprise Server").fill(github);
await press("Continue on GitHub");
await follow("Create GitHub App");
await see("The App is registered");
await look("setup-done");

await cue("registered");
await follow("the dashboard");
await look("sign-in");
await follow("Sign in with GitHub");
await see("maintainer");
await look("overview-empty");
await follow("acme/shop");
await look("repository-empty");

await page.goto(await cue("open"));
await see("code-reviewer");
await cue("read");
await see("shop/db.py");
await look("run-live");
await cue("verify");
await see("Critical Issues");
await look("run-draft");

// By keyboard alone.
await page.getByText("Amend with a model").press("Enter");
await page.keyboard.press("Tab");
await page.keyboard.type("Say how to test it");
await page.keyboard.press("Tab");
await page.keyboard.press("Space");
await page.keyboard.press("Enter");
await see("A test with a quote in the name would show it.");

await page.getByText("Edit the wording").click();
await page.getByLabel("Words after the recommended action").last().fill("One line to change, and it is ready.");
await look("run-editing");
await press("Save");
await page.getByRole("paragraph").getByText("One line to change").waitFor();

await page.getByLabel("Request changes").check();
await press("Post to GitHub");
await see("Posted by maintainer");
await look("run-posted");

await cue("more");
await page.goto(service);
await look("overview");
await follow(/^acme\/shop/);
await see("An internal tool behind the VPN");
await look("repository");
await page.goto(`${service}/runs/999`);
await look("not-found");

await browser.close();
assert.deepEqual(faults, []);
console.log("done");
process.exit();

// Every page with realistic data, reached as a person would reach it.
import assert from "node:assert/strict";
import { finish, follow, look, page, press, see, service, signIn, unfold } from "./browser.mjs";

await signIn();
await look("pulls");
await follow(/^\d+ blocked$/);
await page.getByLabel("Search").fill("refund");
await press("Search");
await see("1 open");
assert.equal(await page.locator("#pulls .item").count(), 1);
await follow("Refund a part of an order");
await look("pull");
await follow("See what blocks it");
await look("run");
await page.screenshot({ path: "target/screenshots/readme.png", fullPage: true, clip: { x: 0, y: 0, width: 1280, height: 960 } });

await page.setViewportSize({ width: 390, height: 800 });
const verdict = await page.locator("#verdict").boundingBox();
assert.ok(verdict.y + verdict.height < 800, "the verdict is not on a phone's first screen");
await follow("silent-failure-hunter");
await unfold("read_file returned");
await see("Idempotency-Key");
await look("transcript");

await page.goBack();
await unfold("Dismiss");
await page.getByLabel("Reason").first().fill("The bank ignores a repeated refund within a minute");
await press("Dismiss finding");
await see("Dismissed.");
await follow(/^#\d+$/);
await see("Passed: 1 important issue");
await look("pull-dismissed");

for (const name of ["Runs", "Decisions", "Settings", "Repositories"]) {
  await page.getByRole("navigation").getByRole("link", { name, exact: true }).click();
  await page.getByRole("heading", { name, level: 1 }).waitFor();
  await look(name.toLowerCase());
}
await page.goto(`${service}/settings?repo=acme/shop`);
await see("generated_generated_");
await look("settings-long");
await follow("Repositories");
await follow("acme/billing");
await look("repository");
await follow("Add credit notes");
await look("run-incomplete");
await page.goto(`${service}/nowhere`);
await look("not-found");
await finish();

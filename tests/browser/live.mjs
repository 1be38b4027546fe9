// Pages that update by themselves, and signing out, while other things fail.
import assert from "node:assert/strict";
import { cue, finish, follow, page, press, see, service, signIn, unfold } from "./browser.mjs";

await signIn();
await see("No pull request is open");
const run = await cue("open");
await page.locator("#pulls .badge.running").waitFor();

await page.goto(run);
await unfold("and 1 more");
await cue("start the verifier");
await page.locator(".lane.running", { hasText: "verif" }).waitFor();
assert.equal(await page.locator("#timeline details[open]").count(), 1);

// A proxy answers for the service while that restarts, and the review ends meanwhile.
await page.route("**/*", (route) => route.fulfill({ status: 502, body: "Bad Gateway" }));
await see("cannot be reached");
await cue("finish the review");
await page.unroute("**/*");
await see("Blocked: 1 critical issue");

await follow("Pull requests");
const cookies = await page.context().cookies();
await cue("take GitHub down");
await page.reload();
await see("Unavailable");
await press("Sign out");
await see("Sign in with GitHub");
await page.context().addCookies(cookies);
await page.goto(`${service}/runs`);
await see("Sign in with GitHub");
await finish();

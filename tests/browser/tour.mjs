// From setup to a posted review, as a new operator would go.
import assert from "node:assert/strict";
import { cue, finish, follow, github, link, look, page, press, see, service, unfold } from "./browser.mjs";

await page.goto(link);
await look("setup");
await page.getByLabel("Public address").fill(`${service}/a/path`);
await page.getByLabel("Organisation").fill("acme");
await page.getByLabel("For Enterprise Server").fill(github);
await press("Continue on GitHub");
await see("with no path");
await page.getByLabel("Public address").fill(service);
await press("Continue on GitHub");
await follow("Create GitHub App");
await see("The App is registered");
await look("setup-done");

await cue("registered");
await follow("the dashboard");
await look("sign-in");
await follow("Sign in with GitHub");
await see("maintainer");
await look("pulls-empty");
await follow("Repositories");
await see("Install the App");
await follow("acme/shop");
await look("repository-empty");

await page.goto(await cue("open"));
await see("code-reviewer");
await cue("read");
await see("shop/db.py");
await look("run-live");
await cue("verify");
await see("Held as a draft");
await look("run-draft");

// By keyboard alone, and with wording that is not saved yet.
const closing = page.getByRole("textbox", { name: /^Closing words/ });
await unfold("Edit the wording");
await closing.fill("Nearly there.");
await page.getByText("Amend with a model").press("Enter");
await page.keyboard.press("Tab");
await page.keyboard.type("Say how to test it");
await page.keyboard.press("Tab");
await page.keyboard.press("Space");
await page.getByRole("button", { name: "Amend", exact: true }).press("Enter");
await see("A test with a quote in the name would show it.");
await see("Nearly there.");

await unfold("Edit the wording");
await closing.fill("One line to change, and it is ready.");
await unfold("Revisions");
await look("run-editing");
await page.getByLabel("Request changes").check();
await press("Post to GitHub");
await see("Posted by maintainer");
await look("run-posted");
assert.equal(await page.locator("#restored").isVisible(), false);

await cue("posted");
await finish();

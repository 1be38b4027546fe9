// The everyday ways in which typed text could be lost, or could overwrite someone else's.
import assert from "node:assert/strict";
import { cue, finish, follow, look, page, press, see, signIn } from "./browser.mjs";

const explanation = page.getByLabel("Explanation", { exact: true });
async function type(text) {
  await page.locator("#edit").evaluate((details) => (details.open = true));
  await explanation.fill(text);
}

await signIn();
await page.goto(await cue("run"));

// Back, after someone else has saved.
await type("Mine, typed first");
await follow("Decisions");
await cue("someone saves");
await page.goBack();
await see("is back in its fields");
await press("Save");
await see("Someone has saved another revision");
await page.locator("#revisions ins", { hasText: "Theirs, saved meanwhile" }).waitFor();
assert.equal(await explanation.inputValue(), "Mine, typed first");
await look("run-conflict");
await cue("theirs stands");
await press("Save");
await see("Saved.");

// The author pushes.
await type("Typed during a push");
await cue("push");
await press("Save");
await see("has a newer review");
assert.equal(await explanation.inputValue(), "Typed during a push");
await press("Save");
await see("Saved.");

// The session ends.
await type("Typed as the session ended");
await cue("end the session");
await press("Save");
await see("You are signed out");
assert.equal(await page.getByLabel(/^Explanation of/).inputValue(), "Typed as the session ended");
await look("signed-out");
await follow("Sign in");
await follow("Sign in with GitHub");
await see("is back in its fields");
await page.getByLabel("Title", { exact: true }).fill("語".repeat(81));

// GitHub refuses the draft, and then a rewording.
await cue("refuse");
await press("Post to GitHub");
await see("The draft was not posted");
assert.equal(await page.getByText("Posted by").count(), 0);
await cue("accept");
await press("Post to GitHub");
await see("Posted by maintainer");
await cue("refuse rewording");
await type("Reworded, with [a link](https://example.com/guide)");
await press("Save");
await see("GitHub does not have the latest wording");
await cue("accept rewording");
await press("Try again");
await page.getByText("GitHub does not have").waitFor({ state: "hidden" });
await page.getByRole("link", { name: "a link" }).waitFor();

// The finding is gone by the time of saving.
await type("About a finding that is gone");
await cue("dismiss");
await press("Save");
await see("What you wrote");
assert.equal(await page.getByLabel(/^Explanation of/).inputValue(), "About a finding that is gone");
await finish();

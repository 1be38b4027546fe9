// A fix, from the review's page to its own.
import { cue, finish, look, page, press, see, signIn, unfold } from "./browser.mjs";

await signIn();
await page.goto(await cue("run"));
await unfold("Have a model fix findings");
await page.locator("#resolve").getByLabel("SQL injection").check();
await press("Fix");
await see("Findings to fix");
await see("Pushed as");
await look("fix");
await finish();

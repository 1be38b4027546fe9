// A proof, from the review's page to its own.
import { cue, finish, look, page, press, see, signIn, unfold } from "./browser.mjs";

await signIn();
await page.goto(await cue("run"));
await unfold("Have a model fix or prove findings");
await press("Prove");
await see("The end of its output");
await look("proof");
await finish();

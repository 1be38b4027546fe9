// Probot with its default settings and a handler that does nothing, to compare acknowledgements with.
import { run } from "probot";

await run((app) => app.on("pull_request.opened", () => {}));

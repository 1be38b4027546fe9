// Keeps a page current. Every page works without it.
let isEditing = false;
// It holds the confirmation of a form, which a reload keeps. unsaved.js takes it out of the address.
const query = location.search;
addEventListener("input", () => (isEditing = true));
document.querySelector("form[data-send]")?.requestSubmit();

const sleep = (millis) => new Promise((wake) => setTimeout(wake, millis));

// Returns nothing while the service is down or the session has ended, and the page says so.
async function load(path) {
  let html;
  try {
    const options = { headers: { accept: "text/html" }, redirect: "error", signal: AbortSignal.timeout(20000) };
    const response = await fetch(path, options);
    if (response.ok) html = await response.text();
  } catch {
    html = undefined;
  }
  document.querySelector("#offline").hidden = html !== undefined;
  // The head is left out, since parsing a style with another page's nonce breaks this page's security policy.
  return html && new DOMParser().parseFromString(html.slice(Math.max(0, html.indexOf("<body>"))), "text/html");
}

// What was unfolded stays so, and the keyboard's focus stays where it was.
function replace(part, fresh) {
  if (!part || !fresh) return;
  for (const { id } of part.querySelectorAll("details[open]")) fresh.querySelector(`#${id}`)?.setAttribute("open", "");
  const focused = part.contains(document.activeElement) ? document.activeElement : undefined;
  if (part.innerHTML === fresh.innerHTML) return;
  part.replaceChildren(...fresh.childNodes);
  const same = (it) => (focused.id ? it.id === focused.id : it.href === focused.href);
  if (focused) [...part.querySelectorAll("a, summary")].find(same)?.focus({ preventScroll: true });
}

async function watchRun({ page, watch, failed }) {
  for (;;) {
    await sleep(1000);
    const fresh = document.hidden ? undefined : (await load(`${page}/timeline`))?.querySelector("#timeline");
    if (fresh?.dataset.phase === watch) replace(document.querySelector("#timeline"), fresh);
    else if (fresh) break;
  }
  if (isEditing || failed !== undefined) document.querySelector("#outdated").hidden = false;
  else if (query) location.replace(page + query);
  else location.reload();
}

async function refresh(part) {
  for (;;) {
    await sleep(10000);
    if (!document.hidden) replace(part, (await load(location.href))?.getElementById(part.id));
  }
}

const run = document.querySelector("[data-watch]");
if (run) watchRun(run.dataset);
for (const part of document.querySelectorAll("[data-refresh]")) refresh(part);

// Keeps a page current. Every page works without it.
let isEditing = false;
addEventListener("input", () => (isEditing = true));
document.querySelector("form[data-send]")?.requestSubmit();

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

async function load(path) {
  const response = await fetch(path, { headers: { accept: "text/html" }, redirect: "error" });
  if (!response.ok) throw new Error(response.statusText);
  return parse(await response.text());
}

// Whatever has the keyboard's focus, or has been unfolded, is left alone.
function replaceContent(part, fresh) {
  if (part.contains(document.activeElement) || part.querySelector("details[open]")) return;
  part.replaceChildren(...fresh.childNodes);
}

const followed = document.querySelector("[data-follow]");
if (followed) {
  const { follow, timeline } = followed.dataset;
  const events = new EventSource(`/api/tasks/${follow}/events`);
  let hasNewEvents = false;
  events.onmessage = (message) => {
    hasNewEvents = true;
    if (JSON.parse(message.data).type !== "end") return;
    events.close();
    if (isEditing) document.querySelector("#finished").hidden = false;
    else location.replace(followed.dataset.page);
  };
  let ticks = 0;
  setInterval(async () => {
    if (!timeline || document.hidden || !(hasNewEvents || ++ticks % 6 === 0)) return;
    hasNewEvents = false;
    replaceContent(document.querySelector("#timeline"), (await load(timeline)).body);
  }, 500);
}

const lists = document.querySelector("#activity");
if (lists) {
  setInterval(async () => {
    if (!document.hidden) replaceContent(lists, (await load(location.href)).querySelector("#activity"));
  }, 10000);
}

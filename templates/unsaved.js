// Keeps typed text in this tab until it is saved, so that it outlasts Back, a reload, a newer review and signing in.
const textOf = (field) => (field.type === "checkbox" ? String(field.checked) : field.value);
const savedTextOf = (field) => (field.type === "checkbox" ? String(field.defaultChecked) : field.defaultValue);

const run = document.querySelector("#run");
if (run) keepTypedText(run.dataset);

function keepTypedText({ page, pull, done, failed }) {
  const key = `unsaved ${pull}`;
  const fields = new Map([...document.querySelectorAll("[data-keep]")].map((it) => [it.dataset.keep || it.name, it]));
  // By field: its text, the text that it had before the edit, and whether it was sent since.
  const kept = new Map(JSON.parse(sessionStorage.getItem(key)) ?? []);
  const store = () => sessionStorage.setItem(key, JSON.stringify([...kept]));

  // After a failed form, the page itself holds what was sent.
  for (const [name, entry] of kept) {
    if (entry.isSent && done !== undefined) kept.delete(name);
    else if (entry.isSent && failed !== undefined) entry.isSent = false;
    else restore(name, entry);
  }
  store();
  // Coming back to this page must not look like another success, or send the form again.
  if (done !== undefined || failed !== undefined) history.replaceState(null, "", page + location.hash);

  function restore(name, entry) {
    const field = fields.get(name);
    entry.isSent = false;
    if (field && savedTextOf(field).trim() === entry.text.trim()) {
      kept.delete(name);
    } else if (field) {
      if (field.type === "checkbox") field.checked = entry.text === "true";
      else field.value = entry.text;
      field.closest("details").open = true;
      document.querySelector("#restored").hidden = false;
      // If someone has changed this text meanwhile, saving shows theirs first.
      if (savedTextOf(field) !== entry.before && field.form.elements.stale) field.form.elements.stale.value = "yes";
    } else if (name.startsWith("omitted-")) {
      kept.delete(name);
    } else if (document.querySelector("#editor")) {
      const copy = Object.assign(document.createElement("textarea"), { value: entry.text, readOnly: true, ariaLabel: name });
      document.querySelector("#leftover").append(copy);
      document.querySelector("#leftover").hidden = false;
      kept.delete(name);
    }
  }

  for (const [name, field] of fields) {
    field.addEventListener("input", () => {
      const before = kept.get(name)?.before ?? savedTextOf(field);
      if (textOf(field) === before) kept.delete(name);
      else kept.set(name, { text: textOf(field), before, isSent: false });
      store();
    });
  }
  addEventListener("submit", ({ target, submitter }) => {
    const isAmendment = submitter?.formAction.endsWith("/amend");
    for (const [name, entry] of kept) {
      entry.isSent = fields.get(name)?.form === target && (name !== "instruction" || isAmendment);
    }
    store();
  });
  document.querySelector("[data-discard]")?.addEventListener("click", () => sessionStorage.removeItem(key));
}

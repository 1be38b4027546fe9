// Keeps typed text in this tab until it is saved, so that it outlasts Back, a reload, a newer review and signing in.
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
    if (field?.defaultValue.trim() === entry.text.trim()) {
      kept.delete(name);
    } else if (field) {
      field.value = entry.text;
      field.closest("details").open = true;
      document.querySelector("#restored").hidden = false;
      // Someone has changed this text meanwhile. No revision has this number, so saving shows their text first.
      if (field.defaultValue !== entry.before && field.form.elements.revision) field.form.elements.revision.value = -1;
    } else if (document.querySelector("#editor")) {
      const copy = Object.assign(document.createElement("textarea"), { value: entry.text, readOnly: true, ariaLabel: name });
      document.querySelector("#leftover").append(copy);
      document.querySelector("#leftover").hidden = false;
      kept.delete(name);
    }
  }

  for (const [name, field] of fields) {
    field.addEventListener("input", () => {
      const before = kept.get(name)?.before ?? field.defaultValue;
      if (field.value === before) kept.delete(name);
      else kept.set(name, { text: field.value, before, isSent: false });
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

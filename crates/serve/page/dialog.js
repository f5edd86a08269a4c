// Dialogs, which give the focus back when they close.

import { focusKeeper, html, notice } from "./dom.js";

/** @import { Answer } from "./api.js" */
/** @import { Scope } from "./types.js" */

/** @type {(scope: Scope, label: string, content: HTMLElement) => HTMLDialogElement} */
export function openDialog(scope, label, content) {
  // The browser's own return fails once the opener has been redrawn.
  const returnFocus = focusKeeper();
  const dialog = html("dialog", { class: "panel", "aria-label": label }, content);
  dialog.addEventListener("close", () => {
    dialog.remove();
    returnFocus();
  });
  scope.signal.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Resolves to the server's answer, or to nothing if the user thinks better of it.
 * @param {Scope} scope
 * @param {string} title
 * @param {string} verb
 * @param {(form: FormData) => Promise<Answer<any>>} send
 * @param {HTMLElement[]} fields
 */
export function confirmed(scope, title, verb, send, fields) {
  const [go, refusal] = [html("button", { class: "danger solid" }, verb), html("div", { role: "alert" })];
  const back = html("button", { type: "button", click: () => dialog.close() }, "Back");
  const form = html(
    "form",
    { class: "stack" },
    html("h2", {}, title),
    fields,
    refusal,
    html("div", { class: "buttons" }, back, go),
  );
  const validate = () => (go.disabled = !form.checkValidity());
  form.addEventListener("input", validate);
  validate();
  const dialog = openDialog(scope, title, form);
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(undefined));
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      go.disabled = true;
      const answer = await send(new FormData(form));
      validate();
      go.focus();
      if (!answer.ok) return refusal.replaceChildren(notice(answer.trouble));
      resolve(answer.value);
      dialog.close();
    });
  });
}

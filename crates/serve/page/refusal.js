// A request that was turned down. That is no fault of the cluster's, so it is not red, and it does not stay.

import { html, notice, redraw } from "./dom.js";

/** @import { Answer } from "./api.js" */
/** @import { Cluster, Trouble } from "./types.js" */

/** @type {(click: () => void) => HTMLElement} */
export const dismissal = (click) => html("button", { "data-key": "dismiss", click }, "Dismiss");

export function refusalPlace() {
  const element = html("div", { role: "alert" });
  let circumstances = "";

  /** @param {Trouble | null} trouble */
  function draw(trouble) {
    const buttons = html("div", { class: "buttons" }, [dismissal(() => draw(null))]);
    redraw(element, trouble, () => [trouble && notice(trouble, "unknown", [], buttons)]);
  }

  return {
    element,
    /** @param {Answer<unknown>} answer */
    show: (answer) => draw(answer.ok ? null : answer.trouble),
    /** @param {Cluster} cluster */
    update({ state, busy }) {
      if (circumstances !== `${state} ${busy}`) draw(null);
      circumstances = `${state} ${busy}`;
    },
  };
}

// Small helpers for building the page. Text is only ever set as text, so a file's name can't become markup.

export const byId = (id) => document.getElementById(id);

/** Make an element. Properties with a dash in their names are set as attributes. */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...children);
  return made;
}

/** Set an element's text only if it differs, so that a screen reader does not repeat it. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

const drawn = new WeakMap();

/** Replace the children of `parent` if `facts` have changed, and keep the focus on the control with the same id. */
export function redraw(parent, facts, makeChildren) {
  const signature = JSON.stringify(facts);
  if (drawn.get(parent) === signature) return;
  drawn.set(parent, signature);
  const focused = parent.contains(document.activeElement) && document.activeElement.id;
  parent.replaceChildren(...makeChildren());
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

/** Put an element over a box of a picture. */
export function place(target, [left, top, right, bottom], { width, height }) {
  const percent = (length, whole) => `${(100 * length) / whole}%`;
  Object.assign(target.style, {
    left: percent(left, width),
    top: percent(top, height),
    width: percent(right - left, width),
    height: percent(bottom - top, height),
  });
  return target;
}

/** Show a line above the page's content, or with no text remove it. */
export function notify(text = "") {
  setText(byId("notice"), text);
  byId("notice").hidden = !text;
}

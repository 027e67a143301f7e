// Making elements. Whatever comes from the data is only ever set as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const DOUBLE_CLICK_MS = 500;
let lastClick;

/**
 * A handler that ignores the second click of a double click, which may land on a row that has moved up.
 * Firefox does not count that one as a second, so its place and time tell.
 */
export const once = (act) => ({ detail, pageX: x, pageY: y, timeStamp }) => {
  const isNear = lastClick && Math.hypot(x - lastClick.x, y - lastClick.y) < 5;
  const isSecond = detail > 1 || (detail === 1 && isNear && timeStamp - lastClick.timeStamp < DOUBLE_CLICK_MS);
  lastClick = { x, y, timeStamp };
  if (!isSecond) act();
};

/** Replace a list's rows. If one had the focus, the like control of the row now in its place gets it. */
export function replaceRows(list, rows) {
  const controls = (row) => [...(row?.querySelectorAll("a, button, select") ?? [])];
  const place = [...list.children].findIndex((row) => row.contains(document.activeElement));
  const column = controls(list.children[place]).indexOf(document.activeElement);
  list.replaceChildren(...rows);
  if (place < 0) return;
  const next = controls(rows[place] ?? rows.at(-1))[column] ?? list.closest("section").querySelector("h2");
  next.focus({ preventScroll: true });
}

// What is on show lives in the address, so Back, Reload and a copied link all work.

const DEFAULTS = { pane: "find", of: "items", q: "", item: "", view: "alike", metric: "model", user: "" };

export const address = () => ({ ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });

/** The address with some parts changed. */
export function linkTo(changes) {
  const parts = Object.entries({ ...address(), ...changes }).filter(([name, value]) => value !== DEFAULTS[name]);
  return `#${new URLSearchParams(parts)}`;
}

export function go(changes) {
  location.hash = linkTo(changes);
}

/** As `go`, but with no step for Back to undo. */
export function amend(changes) {
  history.replaceState(null, "", linkTo(changes));
  dispatchEvent(new Event("hashchange"));
}

/** Make `anchor` a link that changes some parts of whatever the address is then. */
export function pointAt(anchor, changes) {
  anchor.dataset.changes = JSON.stringify(changes);
  renew(anchor);
  return anchor;
}

export const renewLinks = () => document.querySelectorAll("[data-changes]").forEach(renew);

function renew(anchor) {
  const { pane, ...changes } = JSON.parse(anchor.dataset.changes);
  const now = address(), named = Object.entries(changes);
  anchor.href = linkTo({ ...changes, ...(pane && { pane }) });
  anchor.ariaCurrent = named.length ? named.every(([name, value]) => now[name] === value) : now.pane === pane;
}

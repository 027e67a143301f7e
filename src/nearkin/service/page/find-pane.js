// The first pane: searching items or users.

import { address, amend, go, pointAt } from "./address.js";
import { $, element } from "./dom.js";
import { fill, firstOf, itemRow } from "./lists.js";
import { get } from "./server.js";
import { counted, nameOf } from "./words.js";

const choosing = ({ id }) => (address().of === "users" ? { user: id, pane: "list" } : { item: id, pane: "item" });

export function setUpFind() {
  pointAt($("find-items"), { of: "items" });
  pointAt($("find-users"), { of: "users" });
  $("search").oninput = () => amend({ q: $("search").value });
  $("search").onkeydown = async ({ key }) => {
    const first = key === "Enter" && (await firstOf("found"));
    if (first) go(choosing(first));
  };
}

export function showFound({ q, of }, page) {
  const { noun, person } = page.words, areUsers = of === "users";
  const userRow = (user) => {
    const link = pointAt(element("a", { className: "title" }, user.title ?? `${person} ${nameOf(user)}`), choosing(user));
    return element("li", {}, link, element("small", {}, counted(user.ratings, noun === "rating" ? noun : "item")));
  };
  const row = (item) => itemRow(item, counted(item.ratings, noun === "rating" ? noun : person), page);
  const note = (found) =>
    !found.length ? "Nothing matches." : q.trim() ? "Best matches" : areUsers ? "Most active" : "Most popular";
  if ($("search").value !== q) $("search").value = q;
  $("search").placeholder = areUsers ? "Search names or ids  ( / )" : "Search titles or ids  ( / )";
  fill("found", get("search", { q, of }), areUsers ? userRow : row, note);
}

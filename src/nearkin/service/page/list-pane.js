// The third pane: a history, and the list that follows from it. It is the visitor's own, or a known user's.

import { pointAt } from "./address.js";
import { $, element, once, replaceRows } from "./dom.js";
import { fill, itemLink, itemRow } from "./lists.js";
import { menu } from "./marks.js";
import { get, post } from "./server.js";
import { because, counted, dayOf, nameOf, rounded } from "./words.js";

const LONGEST_HISTORY = 100;

export function setUpList(page) {
  pointAt($("to-yours"), { user: "" });
  $("undo").onclick = once(() => page.ratings.undo());
}

export function showList({ user }, page) {
  const { size } = page.ratings.all;
  $("yours").hidden = Boolean(user);
  $("theirs").hidden = !user;
  $("list-heading").textContent = user ? `For ${page.words.person} ${user}` : "For you";
  $("to-list").textContent = user ? "Their list" : size ? `For you (${size})` : "For you";
  if (user) showTheirs(user, page);
  else showYours(page);
}

function showTheirs(user, page) {
  const hasStars = page.about.marks.length > 0;
  const row = (entry) => {
    const value = hasStars ? `${entry.value} ★` : page.about.feedback.kind === "counts" && `× ${rounded(entry.value)}`;
    const detail = [value, entry.time && dayOf(entry.time * 1000)].filter(Boolean).join(" · ");
    return element("li", {}, itemLink(entry.id, nameOf(entry)), element("small", {}, detail));
  };
  const note = (entries) => {
    const total = Number(entries.headers.get("nearkin-total"));
    return `They ${page.words.did} ${counted(total, "item")}${total > entries.length ? `. Here are ${entries.length}` : ""}`;
  };
  fill("history", get("history", { user, n: LONGEST_HISTORY }), row, note);
  showPicks(get("recommend", { user, explain: true }), "they", "Their list", page);
}

function showYours(page) {
  const { ratings, words } = page, { size } = ratings.all;
  const rated = [...ratings.all].map(([id, { value }]) => [id, value]), hasStars = page.about.marks.length > 0;
  const history = hasStars ? Object.fromEntries(rated) : rated.map(([id]) => id);
  replaceRows($("rated"), [...ratings.all].toReversed().map(([id, { name }]) => ratedRow(id, name, page)));
  $("undo-line").hidden = !ratings.done;
  $("done").textContent = ratings.done;
  const note = size ? `From ${counted(size, words.noun)}, kept in this browser` : "Mark a few items and watch this list change.";
  showPicks(post("recommend", { history, explain: true }), "you", note, page);
}

function ratedRow(id, name, page) {
  const onclick = once(() => page.ratings.remove(id));
  const editor = page.about.marks.length > 0 ? [menu(id, name, page)] : [];
  return element("li", {}, itemLink(id, name), ...editor, element("button", { ariaLabel: `Remove ${name}`, onclick }, "×"));
}

function showPicks(request, who, note, page) {
  fill("picks", request, (item) => itemRow(item, because(item, who, page.words), page), () => note);
}

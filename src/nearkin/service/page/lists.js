// Filling a list with a reply.

import { pointAt } from "./address.js";
import { $, element, replaceRows } from "./dom.js";
import { marksFor } from "./marks.js";
import { nameOf } from "./words.js";

const newest = new Map(); // list -> its latest request

/** Give a list a `row` for each record, and a `note`, unless a later request for it has been made since. */
export async function fill(list, request, row, note) {
  newest.set(list, request);
  $(list).ariaBusy = true;
  const { records = [], error } = await request.then((records) => ({ records }), (error) => ({ error }));
  if (newest.get(list) !== request) return;
  replaceRows($(list), records.map(row));
  $(`${list}-note`).textContent = error ? error.message : note(records);
  $(`${list}-note`).classList.toggle("failed", Boolean(error));
  $(list).ariaBusy = false;
}

/** The first record of a list's latest request. */
export const firstOf = async (list) => (await newest.get(list).catch(() => []))[0];

export const itemLink = (id, name) => pointAt(element("a", { className: "title" }, name), { item: id, pane: "item" });

export function itemRow(item, detail, page) {
  const name = nameOf(item), small = element("small", { title: detail }, detail);
  return element("li", {}, itemLink(item.id, name), small, marksFor(item.id, name, page));
}

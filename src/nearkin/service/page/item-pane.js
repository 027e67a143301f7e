// The second pane: what is like an item, what is bought with it, and what follows it.

import { go, pointAt } from "./address.js";
import { $ } from "./dom.js";
import { fill, itemRow } from "./lists.js";
import { get } from "./server.js";
import { counted, nameOf, rounded } from "./words.js";

export function setUpItem({ about }) {
  for (const view of ["alike", "together", "next"]) pointAt($(`view-${view}`), { view });
  $("view-together").hidden = !about.has_baskets;
  $("view-next").hidden = !about.has_order;
  $("views").hidden = !about.has_baskets && !about.has_order;
  $("metric").replaceChildren(...about.metrics.map((name) => new Option(name === "model" ? "the model's own" : name, name)));
  $("metric").onchange = () => go({ metric: $("metric").value });
}

/** With no item in the address, the most popular one is shown. */
export function showItem({ item, view, metric }, page) {
  const chosen = item ? get("items", { item }).then(([one]) => one) : Promise.resolve(page.mostPopular);
  const id = item || page.mostPopular?.id;
  if (id === undefined) return;
  const { request, meaning, detail } = (VIEWS[view] ?? VIEWS.alike)(id, metric, page);
  $("item-heading").dataset.id = id;
  chosen.then(nameOf, () => id).then((name) => {
    if ($("item-heading").dataset.id === id) $("item-heading").textContent = name;
  });
  $("metric-choice").hidden = view !== "alike";
  $("metric").value = metric;
  $("meaning").textContent = meaning;
  $("alike-note").textContent = "Comparing…";
  fill("alike", request, (one) => itemRow(one, detail(one), page), noteOn);
}

/** A metric speaks of rows and columns, which here are items and people. */
function inPlainWords(meaning, { noun, person }) {
  const legend = /Σ|\|d\|/.test(meaning) ? ` Here x and y are the two items' ${noun}s, d is x − y, and n counts shared ${person}s.` : "";
  return meaning.replace(/\bcolumn/g, person).replace(/\brow/g, "item") + legend;
}

function noteOn(found) {
  const least = Number(found.headers.get("nearkin-min-overlap"));
  const among = least > 1 ? ` with at least ${least} in common` : "";
  return found.length ? `Best first${among && ", of those"}${among}` : `There is nothing${among}.`;
}

const VIEWS = {
  alike(item, metric, { about, words }) {
    // The model leaves dislikes out, whereas a named metric counts every rating.
    const did = metric === "model" && about.feedback.kind === "stars" ? "liked" : words.did;
    const shared = metric === "model" && about.model === "content-knn" ? "features in common" : `${did} both`;
    return {
      request: get("similar", { item, metric }),
      meaning: inPlainWords(about.meanings[metric] ?? "", words),
      detail: (match) => `${rounded(match.score)} · ${match.overlap.toLocaleString("en")} ${shared}`,
    };
  },
  together: (item) => ({
    request: get("similar", { item, by: "basket" }),
    meaning: "What shares a basket with it more often than popularity explains.",
    detail: (match) => `together in ${counted(match.overlap, "basket")}`,
  }),
  next: (item) => ({
    request: get("next", { item }),
    meaning: "What people turn to soon after it.",
    detail: (next) => rounded(next.score),
  }),
};

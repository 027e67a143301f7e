// The page as a whole: it connects, and then shows each pane as the address says.

import { address, pointAt, renewLinks } from "./address.js";
import { $ } from "./dom.js";
import { setUpFind, showFound } from "./find-pane.js";
import { setUpItem, showItem } from "./item-pane.js";
import { steer } from "./keys.js";
import { setUpList, showList } from "./list-pane.js";
import { paintAll } from "./marks.js";
import { Ratings } from "./ratings.js";
import { get, hasToken, server, setToken } from "./server.js";
import { counted, dayOf, wordsOf } from "./words.js";

const RETRY_MS = 1500;
let page, shown, retry;

/** Renew the panes whose part of the address has changed. */
function show() {
  if (!page) return;
  const now = address(), before = shown, differs = (...parts) => parts.some((part) => now[part] !== before?.[part]);
  shown = now;
  $("main").dataset.pane = now.pane;
  renewLinks();
  if (differs("q", "of")) showFound(now, page);
  if (differs("item", "view", "metric")) showItem(now, page);
  if (differs("user")) showList(now, page);
  if (before && differs("pane", "item", "user") && matchMedia("(max-width: 60rem)").matches) {
    scrollTo(0, 0);
    $(`${now.pane}-heading`)?.focus();
  }
}

async function connect() {
  let about, mostPopular;
  try {
    [about, [mostPopular]] = await Promise.all([get("about"), get("search", { n: 1 })]);
  } catch (error) {
    if (!error.isTrouble) showProblem(error.message);
    return;
  }
  page = { about, mostPopular, words: wordsOf(about), ratings: new Ratings(about) };
  page.ratings.addEventListener("change", () => {
    paintAll(page);
    showList(address(), page);
  });
  const { person, noun } = page.words;
  const sizes = [counted(about.events, noun), counted(about.users, person), counted(about.items, "item")];
  $("about").textContent = [...sizes, `${about.model}, fitted ${dayOf(about.fitted_at)}`].join(" · ");
  $("sign-in").hidden = $("problem").hidden = true;
  $("main").hidden = $("sections").hidden = false;
  for (const setUp of [setUpFind, setUpItem, setUpList]) setUp(page);
  shown = null;
  show();
}

function showProblem(message) {
  $("problem").textContent = message;
  $("problem").hidden = !message;
}

server.addEventListener("trouble", ({ detail: status }) => {
  clearTimeout(retry);
  if (status === 401) {
    $("sign-in").hidden = false;
    $("main").hidden = $("sections").hidden = true;
    showProblem(hasToken() ? "That is not the token." : "");
    $("token").select();
    $("token").focus();
  } else {
    showProblem("The server does not answer. Trying again…");
    retry = setTimeout(connect, RETRY_MS);
  }
});
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  setToken($("token").value.trim());
  connect();
};
for (const pane of ["find", "item", "list"]) pointAt($(`to-${pane}`), { pane });
addEventListener("hashchange", show);
document.onkeydown = steer;
connect();

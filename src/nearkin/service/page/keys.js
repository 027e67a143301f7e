// Up and down go through a list, left and right through a row, and / to the search box.

import { amend } from "./address.js";
import { $ } from "./dom.js";

export function steer(event) {
  const { key, target } = event;
  if (event.altKey || event.ctrlKey || event.metaKey || target.matches("select")) return;
  const isSlash = key === "/" && !target.matches("input");
  if (isSlash) amend({ pane: "find" });
  const next = isSlash ? $("search") : neighborOf(target, key);
  if (next) {
    event.preventDefault();
    next.focus();
  }
}

function neighborOf(target, key) {
  const controls = (row) => [...(row?.querySelectorAll("a, button, select") ?? [])];
  const row = target.closest("li"), at = controls(row).indexOf(target);
  if (target === $("search") && key === "ArrowDown") return $("found").querySelector("a");
  if (!row) return null;
  if (key === "ArrowDown") return controls(row.nextElementSibling)[at];
  if (key === "ArrowUp") return controls(row.previousElementSibling)[at] ?? row.closest("section").querySelector("input");
  return controls(row)[at + { ArrowLeft: -1, ArrowRight: 1 }[key]];
}

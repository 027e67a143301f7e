// The controls that rate an item: five stars, a menu for any other scale, or one button where there are no stars.

import { element, once } from "./dom.js";

export function marksFor(id, name, page) {
  const { feedback } = page.about, hasFiveStars = feedback.high === 5 && feedback.low >= 0;
  const controls =
    !page.about.marks.length ? [button(id, name, null, `${page.words.mark} ${name}`, page)]
    : hasFiveStars ? [1, 2, 3, 4, 5].map((stars) => button(id, name, stars, `Rate ${name} ${stars} of 5`, page))
    : [menu(id, name, page)];
  const marks = element("div", { className: "marks" }, ...controls);
  marks.dataset.id = id;
  paint(marks, page);
  return marks;
}

/** Every value of the data's scale. */
export function menu(id, name, { about, ratings }) {
  const options = about.marks.toReversed().map((mark) => new Option(`${mark} ★`, mark));
  const onchange = ({ target }) => (target.value ? ratings.set(id, name, Number(target.value)) : ratings.remove(id));
  const select = element("select", { ariaLabel: `Your rating of ${name}`, onchange }, new Option("Rate", ""), ...options);
  select.value = ratings.all.get(id)?.value ?? "";
  return select;
}

export const paintAll = (page) => document.querySelectorAll(".marks").forEach((marks) => paint(marks, page));

/** The same mark again takes the rating back. */
function button(id, name, value, ariaLabel, { ratings }) {
  const onclick = once(() => (ratings.all.get(id)?.value === value ? ratings.remove(id) : ratings.set(id, name, value)));
  return element("button", { ariaLabel, onclick, className: value === null ? "pill" : "star" });
}

/** Show the rating on a row's marks, which are one stop for Tab. */
function paint(marks, { ratings, words }) {
  const rating = ratings.all.get(marks.dataset.id), stars = Math.ceil(rating?.value ?? 0);
  [...marks.children].forEach((control, at) => {
    if (control.matches("select")) control.value = rating?.value ?? "";
    else if (control.matches(".pill")) {
      control.textContent = rating ? `✓ ${words.did}` : `+ ${words.did}`;
      control.ariaPressed = Boolean(rating);
    } else {
      control.textContent = at < stars ? "★" : "☆";
      control.classList.toggle("lit", at < stars);
      control.ariaPressed = at + 1 === stars;
      control.tabIndex = at + 1 === (stars || 1) ? 0 : -1;
    }
  });
}

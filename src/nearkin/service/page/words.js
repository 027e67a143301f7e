// The data's own words: a shop has purchases and customers, where a film site has ratings.

const WORDS = {
  rating: { person: "user", did: "rated", mark: "Rate" },
  purchase: { person: "customer", did: "bought", mark: "Buy" },
  play: { person: "listener", did: "played", mark: "Play" },
  view: { person: "visitor", did: "viewed", mark: "View" },
  pick: { person: "user", did: "picked", mark: "Pick" },
};

export const wordsOf = (about) => ({ noun: about.noun, ...WORDS[about.noun] });
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const nameOf = (record) => record.title ?? record.id;
export const rounded = (number) => Number(number?.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 6 });
export const dayOf = (time) => new Date(time).toLocaleDateString("en", { dateStyle: "medium", timeZone: "UTC" });

/** Why an item is listed, in one line. `who` is "you" or "they". */
export function because(item, who, words) {
  const reasons = item.because.filter((reason) => reason.contribution > 0);
  const items = reasons.filter((reason) => reason.kind === "item");
  const users = reasons.filter((reason) => reason.kind === "user");
  if (!reasons.length || ["popular", "trending"].includes(item.source)) return "Because it is popular";
  if (items.length) {
    const name = nameOf(items[0]).replace(/(?<=\S) \(.*/, "");
    return `Because ${who} ${words.did} “${name}”${items.length > 1 ? ` and ${items.length - 1} more` : ""}`;
  }
  return users.length ? `Because of ${counted(users.length, `similar ${words.person}`)}` : `Because of its ${reasons[0].kind}`;
}

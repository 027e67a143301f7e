// The visitor's own ratings, oldest first. This browser keeps them, and sends them as a history.

export class Ratings extends EventTarget {
  #key;
  #earlier = [];
  /** id -> {name, value}. The value is null where the data has no stars. */
  all;
  /** What `undo` would take back, in words. */
  done = "";

  constructor({ source, feedback }) {
    super();
    const scale = feedback.kind === "stars" ? [feedback.low, feedback.high] : [];
    this.#key = JSON.stringify([location.pathname, source, scale]);
    this.all = new Map(JSON.parse(localStorage.getItem(this.#key)));
  }

  set(id, name, value) {
    this.#change(`${this.all.has(id) ? "Changed" : "Added"} ${name}.`, (all) => all.set(id, { name, value }));
  }

  remove(id) {
    this.#change(`Removed ${this.all.get(id).name}.`, (all) => all.delete(id));
  }

  undo() {
    if (this.#earlier.length) this.#become(...this.#earlier.pop());
  }

  #change(done, edit) {
    const all = new Map(JSON.parse(localStorage.getItem(this.#key))); // another tab may have added some
    this.#earlier.push([new Map(all), this.done]);
    edit(all);
    this.#become(all, done);
  }

  #become(all, done) {
    Object.assign(this, { all, done });
    localStorage.setItem(this.#key, JSON.stringify([...all]));
    this.dispatchEvent(new Event("change"));
  }
}

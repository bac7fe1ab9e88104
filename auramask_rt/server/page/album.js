// The files on the page, the options that they share, and the order in which they are worked on.

import { Item } from "./item.js";
import { fetchLooks } from "./server.js";

/** After a change of look the full-size work waits this long, in case another look is tried at once. */
const SETTLE_MILLISECONDS = 350;

export class Album extends EventTarget {
  items = [];
  selected = null;
  #settling = null;

  constructor({ options, max_upload_mb }) {
    super();
    this.options = { ...options, keep_dates: false };
    this.maxUploadMb = max_upload_mb;
  }

  get unfinished() {
    return this.items.filter(({ state }) => state === "waiting" || state === "working");
  }

  get finished() {
    return this.items.filter(({ result }) => result);
  }

  add(files) {
    const added = files.map((file) => new Item(file));
    this.items.push(...added);
    this.select(added[0] ?? this.selected);
  }

  select(item) {
    this.selected = item;
    this.update();
  }

  remove(item) {
    const at = this.items.indexOf(item);
    this.items.splice(at, 1);
    item.discard();
    this.select(this.items[at] ?? this.items.at(-1) ?? null);
  }

  cancel(items) {
    for (const item of items) item.reset("cancelled");
    this.update();
  }

  setOption(name, value) {
    this.options[name] = value;
    for (const item of this.items) if (item.state !== "no_face" && item.state !== "failed") item.reset();
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      this.#settling = null;
      this.update();
    }, SETTLE_MILLISECONDS);
    // The full-size work reports any fault that the preview meets.
    if (name.startsWith("look")) this.#previewLook(this.selected).catch(() => {});
    this.update();
  }

  /** Start what work can be started, and have the page drawn. The selected file never waits behind the rest. */
  update() {
    const working = this.items.filter(({ state }) => state === "working").length;
    const isUrgent = this.selected?.state === "waiting" && working < 2;
    const next = isUrgent ? this.selected : !working && this.items.find(({ state }) => state === "waiting");
    if (next && !this.#settling) this.#run(next).then(() => this.update());
    this.#changed();
  }

  async #run(item) {
    if (item.file.size < this.maxUploadMb * 1e6) return item.run(this.options, () => this.#changed());
    item.fail({ reason: "too_large", message: `It is past this server’s limit of ${this.maxUploadMb} MB.` });
  }

  async #previewLook(item) {
    const { version, pictures } = item;
    if (!pictures.plain) return;
    const { look, look_strength } = this.options;
    const preview = await fetchLooks(pictures.plain.blob, { look, look_strength });
    if (item.version !== version || !item.stale || !this.unfinished.includes(item)) return;
    item.setPicture("after", preview);
    item.stale = false;
    this.#changed();
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

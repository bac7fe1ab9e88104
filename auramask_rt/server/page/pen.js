// Marks a missed face, by dragging a box or with the keyboard.

import { byId, place } from "./dom.js";

const MOVES = { ArrowLeft: [-1, 0, -1, 0], ArrowRight: [1, 0, 1, 0], ArrowUp: [0, -1, 0, -1], ArrowDown: [0, 1, 0, 1] };
const SIZES = { "+": [-1, -1, 1, 1], "=": [-1, -1, 1, 1], "-": [1, 1, -1, -1] };
const MIN_SIDE = 8;

export class Pen {
  #item = null;
  #box = null;
  #start = null;

  /** `onMarked` gets the item and the box. */
  constructor(onMarked) {
    this.onMarked = onMarked;
    const pen = byId("pen");
    pen.onpointerdown = (event) => {
      event.preventDefault();
      pen.setPointerCapture(event.pointerId);
      this.#start = this.#pointOf(event);
    };
    pen.onpointermove = (event) => this.#start && this.#set(this.#draggedTo(event));
    pen.onpointerup = (event) => {
      if (!this.#start) return;
      const [[x, y], [left, top, right, bottom]] = [this.#start, this.#box];
      const [across, down] = [(right - left) / 2, (bottom - top) / 2];
      // A tap moves the box there.
      if (this.#set(this.#draggedTo(event))) this.#finish();
      else this.#set([x - across, y - down, x + across, y + down]);
      this.#start = null;
    };
    byId("pen-box").onkeydown = (event) => this.#press(event);
    byId("pen-add").onclick = () => this.#finish();
    byId("pen-cancel").onclick = () => this.close();
  }

  open(item) {
    this.#item = item;
    const [x, y, reach] = [item.width / 2, item.height / 2, Math.max(Math.min(item.width, item.height) / 8, MIN_SIDE)];
    this.#set([x - reach, y - reach, x + reach, y + reach]);
    byId("pen").hidden = byId("pen-bar").hidden = false;
    byId("pen-box").focus();
  }

  /** Close the pen if it is open on another item than this one. */
  keepTo(item) {
    if (this.#item && this.#item !== item) this.close();
  }

  close() {
    this.#item = null;
    byId("pen").hidden = byId("pen-bar").hidden = true;
    byId("mark").focus({ preventScroll: true });
  }

  #finish() {
    const item = this.#item;
    this.close();
    this.onMarked(item, this.#box.map(Math.round));
  }

  #press(event) {
    const [direction, step] = [MOVES[event.key] ?? SIZES[event.key], Math.max((this.#box[2] - this.#box[0]) / 8, 1)];
    if (direction) this.#set(this.#box.map((edge, at) => edge + direction[at] * step));
    else if (event.key === "Enter") this.#finish();
    else if (event.key === "Escape") this.close();
    else return;
    event.preventDefault();
  }

  #pointOf({ clientX, clientY }) {
    const { left, top, width } = byId("pen").getBoundingClientRect();
    return [clientX - left, clientY - top].map((length) => (length * this.#item.width) / width);
  }

  #draggedTo(event) {
    const [[x, y], [toX, toY]] = [this.#start, this.#pointOf(event)];
    return [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];
  }

  /** Take the part of a box that lies in the picture, and say whether it was large enough. */
  #set(box) {
    const limits = [this.#item.width, this.#item.height];
    const inside = box.map((edge, at) => Math.min(Math.max(edge, 0), limits[at % 2]));
    if (Math.min(inside[2] - inside[0], inside[3] - inside[1]) < MIN_SIDE) return false;
    this.#box = inside;
    place(byId("pen-box"), inside, this.#item);
    return true;
  }
}

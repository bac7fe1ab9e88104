// One file of the album: the choices for it, and what the server made of them.

import { review, ServerError } from "./server.js";

const SHOWN_LATER = ["image/heic", "image/tiff"];
const SAME_FACE_OVERLAP = 0.3;
let count = 0;

const keyOf = ({ box, frame }) => JSON.stringify([box, frame ?? null]);
const newSeed = () => crypto.getRandomValues(new BigUint64Array(2)).join("");

function overlap(one, other) {
  const area = ([left, top, right, bottom]) => Math.max(right - left, 0) * Math.max(bottom - top, 0);
  const shared = area(one.map((edge, at) => (at < 2 ? Math.max : Math.min)(edge, other[at])));
  return shared / (area(one) + area(other) - shared);
}

export class Item {
  id = ++count;
  /** waiting, working, done, no_face, still_matches, cancelled or failed. */
  state = "waiting";
  /** The copy and its report. It is set only while it matches the choices and is what the page shows. */
  result = null;
  /** Counts the changes, so that a late answer to an earlier one can be told and dropped. */
  version = 0;
  /** Whether the picture on show is from before the latest change. */
  stale = false;
  seed = newSeed();
  choices = new Map();
  letThrough = false;
  faces = [];
  /** By the kinds of the server's parts: each a blob, and its address. */
  pictures = {};
  #abort = null;

  constructor(file) {
    this.file = file;
  }

  get isApart() {
    return ["no_face", "still_matches", "failed"].includes(this.state);
  }

  setPicture(kind, blob) {
    if (this.pictures[kind]) URL.revokeObjectURL(this.pictures[kind].url);
    this.pictures[kind] = blob && { blob, url: URL.createObjectURL(blob) };
  }

  /** Stop any work, and forget the copy, which no longer fits. */
  reset(state = "waiting") {
    this.#abort?.abort();
    Object.assign(this, { state, result: null, progress: null, stale: true, version: this.version + 1 });
    if (state === "cancelled") this.faces = [];
  }

  discard() {
    this.reset("cancelled");
    for (const kind of Object.keys(this.pictures)) this.setPicture(kind, null);
  }

  /** Change the choice for one face, or with null drop it. */
  choose(face, change) {
    const key = keyOf(face);
    const { box, frame = null, action = "protect" } = face;
    if (change) this.choices.set(key, { box, frame, action, redo: 0, ...this.choices.get(key), ...change });
    else this.choices.delete(key);
    this.setPicture("plain", null);
    this.letThrough &&= this.isClip;
    this.reset();
  }

  choiceFor(face) {
    return this.choices.get(keyOf(face));
  }

  redo(face) {
    if (face) return this.choose(face, { redo: (this.choiceFor(face)?.redo ?? 0) + 1 });
    this.seed = newSeed();
    this.reset();
  }

  /** Protect the file, and call `changed` whenever there is something new to show. */
  async run(options, changed) {
    const { signal } = (this.#abort = new AbortController());
    const faces = JSON.stringify([...this.choices.values()]);
    const fields = { file: this.file, ...options, verify: true, seed: this.seed, allow_no_face: this.letThrough, faces };
    const parts = {};
    this.state = "working";
    try {
      for await (const part of review(fields, signal)) {
        parts[part.kind] = part;
        this.#take(part);
        changed();
      }
      if (parts.failure) throw new ServerError(parts.failure);
      Object.assign(this, { state: "done", result: parts.result });
    } catch (error) {
      if (!signal.aborted) this.fail(error, parts.failure?.face_results);
    }
  }

  fail(error, faces = []) {
    this.state = ["no_face", "still_matches"].includes(error.reason) ? error.reason : "failed";
    this.message = error.reason ? error.message : "The server can’t be reached, or the file has moved.";
    for (const kind of ["after", "plain", "tile"]) this.setPicture(kind, null);
    // Only a photo's size is sent. A clip's original is shown too, to see whether it can be let through.
    if (this.state === "no_face" && !this.width) {
      Object.assign(this, { isClip: true, isVideo: !this.file.type.startsWith("image/") });
      this.#setOriginal(null, this.isVideo ? "video/mp4" : "image/gif");
    }
    this.#setFaces(faces);
  }

  #take({ kind, blob, report, ...facts }) {
    if (facts.width) Object.assign(this, { width: facts.width, height: facts.height });
    if (report) this.#setFaces(report.face_results);
    if (kind === "progress") this.progress = facts;
    if (["plain", "tile", "reminder"].includes(kind)) this.setPicture(kind, blob);
    if (kind === "portrait") this.setPicture(`portrait${facts.track}`, blob);
    if (kind === "before" && !this.pictures.before) this.#setOriginal(blob, "image/jpeg");
    if (kind === "result") {
      Object.assign(this, { isClip: report.frames !== null, isVideo: report.media_type.startsWith("video/") });
      if (this.isClip && !this.pictures.before) this.#setOriginal(null, report.media_type);
    }
    if (kind === "preview" || kind === "shown" || (kind === "result" && !SHOWN_LATER.includes(report.media_type))) {
      this.setPicture("after", blob);
      this.stale = false;
    }
  }

  #setOriginal(blob, type) {
    this.setPicture("before", blob ?? this.file.slice(0, this.file.size, type));
  }

  #setFaces(faces) {
    const isDoubtfulTrack = (face) => Boolean(face.frames) && !face.confident;
    this.faces = faces.toSorted(
      (one, other) => isDoubtfulTrack(one) - isDoubtfulTrack(other) || one.start - other.start || one.box[0] - other.box[0],
    );
    // A box that was drawn on a face which the server knows becomes the choice for that face.
    for (const [key, choice] of this.isClip ? [] : [...this.choices]) {
      const known = faces.find((face) => overlap(face.box, choice.box) >= SAME_FACE_OVERLAP);
      if (choice.action !== "protect" || !known || faces.some((face) => keyOf(face) === key)) continue;
      this.choices.delete(key);
      if (!this.choiceFor(known)) this.choices.set(keyOf(known), { ...choice, box: known.box });
    }
  }
}

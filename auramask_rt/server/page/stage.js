// The picture: the result, the original beside it, and a mark on each face.

import { byId, element, place, redraw, setText } from "./dom.js";
import { verdictOnFace } from "./words.js";

/** A mark on a face narrower than this share of the picture shows its number alone. */
const WORDED_WIDTH = 0.11;
const UNPLAYABLE = "This browser can’t play this kind of clip. Watch the copy in a video player before you post it.";

export class Stage {
  #view = "result";
  #item = null;

  constructor(album) {
    for (const button of byId("views").children) {
      button.onclick = () => {
        this.#view = button.dataset.view;
        album.update();
      };
    }
    for (const button of [byId("show-marks"), byId("full-size")]) {
      button.onclick = () => {
        button.setAttribute("aria-pressed", !isPressed(button));
        album.update();
        this.#centre();
      };
    }
    byId("split").oninput = byId("viewport").onscroll = () => this.#placeSplit();
    new ResizeObserver(() => this.#placeSplit()).observe(byId("viewport"));
    byId("before").oncontextmenu = (event) => event.preventDefault();
    byId("cancel").onclick = () => album.cancel([album.selected]);
  }

  draw(item) {
    if (item !== this.#item) {
      this.#item = item;
      this.#view = "result";
      for (const layer of ["after", "before"]) byId(layer).replaceChildren();
    }
    const after = item.state === "cancelled" ? null : item.pictures.after;
    const { before } = item.pictures;
    const usable = { result: after, split: after && before && !item.isClip, original: before };
    const view = [this.#view, "result", "original"].find((each) => usable[each]);
    for (const button of byId("views").children) {
      button.disabled = !usable[button.dataset.view];
      button.setAttribute("aria-pressed", button.dataset.view === view);
    }
    const showsOriginal = view === "split" || view === "original";
    show(byId("after"), view !== "original" && after, item, "The result");
    show(byId("before"), showsOriginal && before, item, "The original, not protected");
    byId("original-label").hidden = !showsOriginal;
    byId("split").hidden = byId("divider").hidden = view !== "split";
    const isUnplayable = byId("frame").querySelector("video")?.error;
    byId("nothing").hidden = Boolean(view) && !isUnplayable;
    setText(byId("nothing"), isUnplayable ? UNPLAYABLE : item.isApart || item.state === "cancelled" ? "Nothing to show" : "");
    this.#size(item);
    this.#drawMarks(item);
    this.#drawProgress(item);
    this.#placeSplit();
  }

  #size({ width = 4, height = 3, isClip, stale }) {
    const frame = byId("frame");
    byId("screen").style.setProperty("--ratio", width / height);
    frame.style.setProperty("--full-width", `${width}px`);
    frame.classList.toggle("full-size", isPressed(byId("full-size")) && !isClip);
    frame.classList.toggle("clip", Boolean(isClip));
    frame.classList.toggle("stale", stale);
    byId("full-size").disabled = byId("show-marks").disabled = !this.#item.width;
  }

  #drawMarks(item) {
    const faces = item.isClip || !isPressed(byId("show-marks")) ? [] : item.faces;
    // What was done to a face is said only over a current result, or where it is why there is none.
    const isResult = !byId("after").hidden && byId("before").hidden && !item.stale;
    redraw(byId("marks"), [item.id, faces, isResult], () =>
      faces.map((face, at) => {
        const { tone, title } = verdictOnFace(face);
        const isSaid = isResult || face.still_matches;
        const isWorded = isSaid && face.box[2] - face.box[0] > WORDED_WIDTH * item.width;
        const mark = element("button", {
          className: `mark ${face.confident ? "" : "tentative"} ${face.box[3] > 0.92 * item.height ? "low" : ""}`,
          tabIndex: -1,
          "aria-label": `Face ${at + 1}: ${title}`,
          "data-tone": isSaid ? tone : "plain",
          onclick: () => byId(`face-${at}-${face.action}`)?.focus({ focusVisible: true }),
        }, element("span", {}, isWorded ? `${at + 1} · ${title}` : `${at + 1}`));
        return place(mark, face.box, item);
      }),
    );
  }

  #drawProgress({ state, progress, file }) {
    byId("busy").hidden = state !== "waiting" && state !== "working";
    const { task = "Protecting", done, total } = progress ?? {};
    const frames = done ? `: frame ${done}${total ? ` of ${total}` : ""}` : "";
    setText(byId("busy-text"), task.replace(` in ${file.name}`, "") + frames);
    if (total) byId("progress").value = done / total;
    else byId("progress").removeAttribute("value");
  }

  /** The divider belongs to the window, so it stays in view when a full-size picture is scrolled. */
  #placeSplit() {
    const [screen, frame] = [byId("screen"), byId("frame")].map((each) => each.getBoundingClientRect());
    const across = (screen.width * byId("split").value) / 100;
    byId("divider").style.left = `${across}px`;
    byId("frame").style.setProperty("--split", byId("split").hidden ? "100%" : `${screen.left + across - frame.left}px`);
  }

  #centre() {
    const [viewport, { width, height, faces }] = [byId("viewport"), this.#item];
    const [left, top, right, bottom] = faces[0]?.box ?? [0, 0, width, height];
    viewport.scrollTo((left + right - viewport.clientWidth) / 2, (top + bottom - viewport.clientHeight) / 2);
  }
}

const isPressed = (button) => button.getAttribute("aria-pressed") === "true";

/** An image keeps its old picture until the new one is loaded, so nothing flashes. */
function show(layer, picture, { isVideo }, description) {
  layer.hidden = !picture;
  if (!picture) return layer.replaceChildren();
  if (!layer.firstChild) {
    const video = { controls: true, playsInline: true, controlsList: "nodownload", "aria-label": description };
    layer.append(isVideo ? element("video", video) : element("img", { alt: description, draggable: false }));
    layer.firstChild.onerror = () => isVideo && layer.dispatchEvent(new Event("unplayable", { bubbles: true }));
  }
  if (layer.firstChild.src !== picture.url) layer.firstChild.src = picture.url;
}

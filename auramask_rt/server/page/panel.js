// Beside the picture: what became of the file, a choice for each face, and the settings.

import { byId, element, redraw, setText } from "./dom.js";
import { Pen } from "./pen.js";
import { save } from "./saving.js";
import { verdictOn, verdictOnFace } from "./words.js";

const ACTIONS = { protect: "Protect", hide: "Hide", leave: "Leave" };

export class Panel {
  #album;
  #pen = new Pen((item, box) => this.#act(() => item.choose({ box }, {})));

  constructor(album) {
    this.#album = album;
    byId("mark").onclick = () => this.#pen.open(album.selected);
    byId("retry").onclick = () => this.#act((item) => item.reset());
    byId("redo-clip").onclick = () => this.#act((item) => item.redo());
    byId("let-through").onclick = () => this.#act((item) => Object.assign(item, { letThrough: true }).reset());
    byId("remove").onclick = () => album.remove(album.selected);
    byId("download").onclick = () => save(album.selected.result.blob, album.selected.result.report.name);
    for (const input of byId("panel").querySelectorAll("details [name]")) {
      const property = input.type === "checkbox" ? "checked" : "value";
      input[property] = album.options[input.name];
      input.onchange = () => album.setOption(input.name, input[property]);
    }
  }

  draw(item) {
    const { tone, title, text } = verdictOn(item);
    this.#pen.keepTo(item);
    setText(byId("name"), item.file.name);
    setText(byId("verdict-title"), title);
    setText(byId("verdict-text"), text);
    byId("verdict").dataset.tone = tone;
    byId("mark").hidden = !item.width || item.state === "failed";
    byId("let-through").hidden = item.state !== "no_face";
    byId("redo-clip").hidden = !item.isClip || !item.faces.length;
    byId("retry").hidden = item.state !== "failed" && item.state !== "cancelled";
    byId("download").disabled = !item.result;
    const isUnprotected = item.result && item.result.report.status !== "protected";
    setText(byId("download"), isUnprotected ? "Download, not protected" : "Download");
    const portraits = item.faces.map(({ track }) => item.pictures[`portrait${track}`]?.url);
    const isPending = this.#album.unfinished.includes(item);
    redraw(byId("faces"), [item.id, item.faces, [...item.choices], portraits, isPending], () =>
      item.faces.map((face, at) => this.#row(item, face, at, portraits[at], isPending)),
    );
  }

  #row(item, face, at, portrait, isPending) {
    const choice = item.choiceFor(face);
    const { tone, title, text } = verdictOnFace(face, choice);
    const chosen = (isPending && choice?.action) || face.action;
    const button = (name, label, action, properties) =>
      element("button", { id: `face-${at}-${name}`, onclick: () => this.#act(action), ...properties }, label);
    const choices = Object.entries(ACTIONS).map(([action, label]) =>
      face.added && action === "leave"
        ? button(action, "Unmark", () => item.choose(face, null))
        : button(action, label, () => item.choose(face, { action }), { "aria-pressed": action === chosen }),
    );
    const redo = { className: "quiet", title: "Change this face another way", "aria-label": `Redo face ${at + 1}` };
    return element("li", { className: "face", "data-tone": tone },
      portrait ? element("img", { className: "badge", src: portrait, alt: "" }) : element("span", { className: "badge" }, at + 1),
      element("p", {}, title, element("small", {}, text)),
      chosen === "protect" && !item.isClip ? button("redo", "Redo", () => item.redo(face), redo) : "",
      element("div", { className: "segments", role: "group", "aria-label": `Face ${at + 1}` }, ...choices),
    );
  }

  #act(action) {
    action(this.#album.selected);
    this.#album.update();
  }
}

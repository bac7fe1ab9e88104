// The row of looks, each previewed on the selected photo's protected face.

import { byId, element } from "./dom.js";
import { fetchLooks } from "./server.js";

export class Looks {
  #album;
  #tile = null;
  #strip = null;

  constructor(album, names) {
    this.#album = album;
    byId("looks").append(...names.map((name, at) => {
      const swatch = element("i");
      swatch.style.setProperty("--at", at);
      const checked = name === album.options.look;
      const input = element("input", { type: "radio", name: "look", checked, onchange: () => album.setOption("look", name) });
      return element("label", { className: "look" }, input, swatch, name);
    }));
    // The row has no size until the first file comes.
    new ResizeObserver(() => {
      const [row, chosen] = [byId("looks"), byId("looks").querySelector(":checked").parentElement];
      row.scrollLeft += chosen.getBoundingClientRect().left - row.getBoundingClientRect().left - (row.clientWidth - chosen.clientWidth) / 2;
    }).observe(byId("looks"));
  }

  /** A file with no tile keeps the previews of the one before, or borrows another's. */
  async draw({ pictures }) {
    const tile = pictures.tile ?? this.#tile ?? this.#album.items.find((item) => item.pictures.tile)?.pictures.tile;
    if (!tile || tile === this.#tile) return;
    this.#tile = tile;
    const strip = await fetchLooks(tile.blob).catch(() => null);
    if (!strip || tile !== this.#tile) return;
    URL.revokeObjectURL(this.#strip);
    this.#strip = URL.createObjectURL(strip);
    byId("looks").style.setProperty("--strip", `url("${this.#strip}")`);
  }
}

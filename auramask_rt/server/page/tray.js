// The list of files. Those that gave no result are set apart.

import { byId, element, redraw } from "./dom.js";
import { verdictOn } from "./words.js";

export function drawTray(album) {
  const focused = byId("tray").contains(document.activeElement) && document.activeElement.id;
  const group = (isApart) => album.items.filter((item) => item.isApart === isApart);
  const groups = { "tray-main": group(false), "tray-apart": group(true) };
  for (const [id, items] of Object.entries(groups)) {
    redraw(byId(id), items.map((item) => item.id), () => items.map((item) => makeTile(album, item)));
  }
  byId("apart").hidden = !groups["tray-apart"].length;
  for (const item of album.items) updateTile(byId(`tile-${item.id}`), item, item === album.selected);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function makeTile(album, item) {
  const onkeydown = (event) => {
    const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
    const tiles = [...byId("tray").querySelectorAll(".tile")];
    const next = tiles[tiles.indexOf(event.currentTarget) + step];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  };
  return element("button", { id: `tile-${item.id}`, className: "tile", title: item.file.name, onclick: () => album.select(item), onkeydown },
    element("span", { className: "name" }, item.file.name),
    element("span", { className: "state" }),
  );
}

function updateTile(tile, item, isSelected) {
  const { tone, word } = verdictOn(item);
  const url = item.pictures[item.isApart ? "reminder" : "tile"]?.url;
  tile.dataset.tone = tone;
  tile.tabIndex = isSelected ? 0 : -1;
  tile.setAttribute("aria-current", isSelected);
  tile.classList.toggle("pictured", Boolean(url));
  tile.style.backgroundImage = url ? `url("${url}")` : "";
  tile.lastChild.textContent = item.state === "waiting" ? "Waiting" : word;
}

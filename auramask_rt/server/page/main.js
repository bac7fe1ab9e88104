// Starts the page, and draws it whenever the album changes.

import { Album } from "./album.js";
import { byId, notify, setText } from "./dom.js";
import { takeFiles } from "./intake.js";
import { Looks } from "./looks.js";
import { Panel } from "./panel.js";
import { save, zip } from "./saving.js";
import { fetchSetup, setToken } from "./server.js";
import { Stage } from "./stage.js";
import { drawTray } from "./tray.js";

/** Fetch the server's setup, and ask for its token for as long as it wants one. */
async function signIn() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) setToken(token);
  history.replaceState(null, "", location.pathname);
  for (;;) {
    try {
      return await fetchSetup();
    } catch (error) {
      if (error.reason !== "unauthorised") throw error;
    }
    byId("sign-in").showModal();
    await new Promise((resolve) => (byId("sign-in").onclose = resolve));
    setToken(byId("token").validity.valid ? byId("token").value : "");
    byId("token").value = "";
  }
}

function drawHeader({ items, finished, unfinished }) {
  const bare = finished.filter(({ result }) => result.report.status !== "protected").length;
  const apart = items.filter(({ isApart }) => isApart).length;
  const sums = [`${finished.length} of ${items.length} ready`, bare && `${bare} unprotected`, apart && `${apart} set apart`];
  setText(byId("album-status"), sums.filter(Boolean).join(", "));
  byId("cancel-all").hidden = unfinished.length < 2;
  byId("download-all").disabled = !finished.length || unfinished.length > 0;
}

async function downloadAll({ finished }) {
  const files = finished.map(({ result }) => ({ blob: result.blob, name: result.report.name }));
  try {
    save(await zip(files), "aurart.zip");
  } catch (error) {
    notify(error.message);
  }
}

function start(setup) {
  const album = new Album(setup);
  const parts = [new Stage(album), new Panel(album), new Looks(album, setup.looks)];
  album.addEventListener("change", () => {
    const item = album.selected;
    const isFirst = item && byId("workspace").hidden;
    byId("welcome").hidden = Boolean(item);
    byId("workspace").hidden = byId("album-actions").hidden = !item;
    if (!item) return;
    drawHeader(album);
    drawTray(album);
    for (const part of parts) part.draw(item);
    if (isFirst) byId(`tile-${item.id}`).focus({ preventScroll: true });
  });
  byId("stage").addEventListener("unplayable", () => album.update());
  byId("cancel-all").onclick = () => album.cancel(album.unfinished);
  byId("download-all").onclick = () => downloadAll(album);
  takeFiles(album, setup.suffixes);
  setText(byId("max-upload"), `${setup.max_upload_mb}`);
  setText(byId("where"), setup.is_local
    ? "The work is done on this computer, and nothing goes to the internet."
    : `Your files go to ${location.hostname}, which stores none of them.`);
}

byId("limits-open").onclick = () => byId("limits").showModal();
signIn().then(start, () => notify("The server can’t be reached. Start aurart serve, and load this page again."));

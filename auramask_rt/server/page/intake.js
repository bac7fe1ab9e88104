// Takes in files that are chosen or dropped, and the files of folders.

import { byId, notify } from "./dom.js";
import { counted } from "./words.js";

export function takeFiles(album, suffixes) {
  /** A folder's other files are passed over. A file that was picked by itself is always tried. */
  function add(picked, inFolders) {
    const visible = inFolders.filter(({ name, webkitRelativePath: path }) => !/(^|\/)\./.test(path || name));
    const usable = visible.filter(({ name }) => suffixes.some((suffix) => name.toLowerCase().endsWith(suffix)));
    const passed = visible.length - usable.length;
    notify(passed ? `Passed over ${counted(passed, "file")} of other kinds than photos and clips.` : "");
    album.add([...picked, ...usable.sort((one, other) => one.name.localeCompare(other.name, [], { numeric: true }))]);
  }

  for (const button of document.querySelectorAll("[data-choose]")) {
    button.onclick = () => byId(button.dataset.choose).click();
  }
  for (const input of [byId("files"), byId("folder")]) {
    input.onchange = () => {
      const files = [...input.files];
      input.value = "";
      if (input.webkitdirectory) add([], files);
      else add(files, []);
    };
  }
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.add("dragging");
  };
  document.ondragleave = () => document.body.classList.remove("dragging");
  document.ondrop = async (event) => {
    event.preventDefault();
    document.body.classList.remove("dragging");
    const dropped = [...event.dataTransfer.items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
    const picked = dropped.filter(({ entry, file }) => file && !entry?.isDirectory).map(({ file }) => file);
    try {
      const folders = dropped.filter(({ entry }) => entry?.isDirectory).map(({ entry }) => filesUnder(entry));
      add(picked, (await Promise.all(folders)).flat());
    } catch {
      notify("That folder can’t be read.");
    }
  };
}

async function filesUnder(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, files] = [entry.createReader(), []];
  // Each call gives at most a hundred entries.
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const each of some.filter(({ name }) => !name.startsWith("."))) files.push(...(await filesUnder(each)));
  }
  return files;
}

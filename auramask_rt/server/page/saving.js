// Saves copies: one by itself, or all in a ZIP file. Photos are compressed already, so the ZIP only stores them.

import { element } from "./dom.js";

const MAX_ZIP_BYTES = 2 ** 32 - 1;
const MAX_ZIP_FILES = 2 ** 16 - 1;
const UTF8_NAMES = 1 << 11;
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Pack `{ blob, name }`s. A name that is taken gets a number in front. */
export async function zip(files) {
  const [entries, directory, taken] = [[], [], new Set()];
  const now = new Date();
  const time = (now.getHours() << 11) | (now.getMinutes() << 5);
  const date = ((now.getFullYear() - 1980) << 9) | ((now.getMonth() + 1) << 5) | now.getDate();
  let offset = 0;
  for (const { blob, name: wanted } of files) {
    const name = new TextEncoder().encode(freeName(wanted, taken));
    const crc = crc32(new Uint8Array(await blob.arrayBuffer()));
    const shared = [shorts(20, UTF8_NAMES, 0, time, date), longs(crc, blob.size, blob.size), shorts(name.length, 0)];
    const entry = new Blob([longs(0x04034b50), ...shared, name, blob]);
    directory.push(longs(0x02014b50), shorts(20), ...shared, shorts(0, 0, 0), longs(0, offset), name);
    entries.push(entry);
    offset += entry.size;
  }
  const index = new Blob(directory);
  if (offset + index.size > MAX_ZIP_BYTES || files.length > MAX_ZIP_FILES) {
    throw new Error("These files are too large for one download. Remove some, or download them one by one.");
  }
  const end = [longs(0x06054b50), shorts(0, 0, files.length, files.length), longs(index.size, offset), shorts(0)];
  return new Blob([...entries, index, ...end], { type: "application/zip" });
}

// Typed arrays are little-endian wherever browsers run, as ZIP is.
const shorts = (...values) => new Uint16Array(values);
const longs = (...values) => new Uint32Array(values);

function freeName(wanted, taken) {
  const safe = wanted.replace(/[\p{Cc}\p{Bidi_Control}<>:"/\\|?*]/gu, "_");
  let name = safe;
  for (let number = 2; taken.has(name.normalize().toLowerCase()); number++) name = `${number}-${safe}`;
  taken.add(name.normalize().toLowerCase());
  return name;
}

function crc32(bytes) {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  return ~crc;
}

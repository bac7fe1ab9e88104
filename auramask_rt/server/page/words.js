// What the page says about a file and about a face. A tone is good, warn or plain.

const MOST_STRETCHES = 4;
const DONE = { protect: "protected", hide: "hidden", leave: "left unprotected" };

export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const clock = (seconds) => `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(1).padStart(4, "0")}`;
const span = (start, end) => `${clock(start)} to ${clock(end)}`;

/** Give a file's tone, a word for its tile, and a title and a text for the panel. */
export function verdictOn(item) {
  const said = (tone, word, title, text) => ({ tone, word, title, text });
  switch (item.state) {
    case "waiting":
    case "working":
      return said("plain", "Working", "Working on it", "You can download it once it is finished and checked.");
    case "cancelled":
      return said("plain", "Cancelled", "Cancelled", "There is nothing to download.");
    case "failed":
      return said("warn", "Failed", "This file can’t be used", item.message);
    case "no_face":
      return said("warn", "No face", "No face found", item.isClip
        ? "A face may have been missed, so this clip is set apart. If it shows nobody, let it through."
        : "A face may have been missed, so this photo is set apart. Mark the face, or if there is none, let it through.");
    case "still_matches": {
      const numbers = item.faces.flatMap((face, at) => (face.still_matches ? [`face ${at + 1}`] : [])).join(" and ");
      return said("warn", "Withheld", "A face is still recognised", `So this photo is withheld. Redo or hide ${numbers}.`);
    }
  }
  const { report } = item.result;
  if (report.status !== "protected") {
    const why = report.status === "left" ? "You left every face as it is." : "You let it through with no face found.";
    return said("warn", "Unprotected", "Not protected", `${why} It has the look alone, and its name will say so.`);
  }
  const confident = report.face_results.filter((face) => face.confident);
  const sums = Object.entries(DONE).flatMap(([action, done]) => {
    const number = confident.filter((face) => face.action === action).length;
    return number ? [`${counted(number, "face")} ${done}`] : [];
  });
  const doubts = item.isClip ? doubtsAbout(report) : [];
  const advice = item.isClip ? "Watch it to the end before you post it." : "A face with no mark is not protected.";
  const text = [`${sums.join(", ")}.`, ...doubts, advice].join(doubts.length ? "\n" : " ");
  return doubts.length ? said("warn", "Partly", "Protected in part", text) : said("good", "Ready", "Ready to share", text);
}

function doubtsAbout({ matching_frames, checked_frames, stretches_without_face: stretches }) {
  const listed = stretches.slice(0, MOST_STRETCHES).map((each) => span(...each)).join(", ");
  const more = stretches.length > MOST_STRETCHES ? ` and ${stretches.length - MOST_STRETCHES} more` : "";
  return [
    matching_frames && `A face is still recognised in ${matching_frames} of ${counted(checked_frames, "checked frame")}.`,
    listed && `No face was found from ${listed}${more}.`,
  ].filter(Boolean);
}

/** Give a face's tone, a title for what was done, and a text for its check. */
export function verdictOnFace(face, choice) {
  const said = (tone, title, text) => ({ tone, title, text: face.frames ? `${text}\n${inClip(face)}` : text });
  if (face.action === "leave") return said("warn", "Left", "Not protected");
  if (face.action === "hide") {
    const isForced = face.added && choice?.action === "protect";
    return said("plain", "Hidden", isForced ? "Too unclear to protect, so it is covered" : "The cover can’t be taken off");
  }
  if (face.still_matches) return said("warn", "Recognised", "Checked: it still matches");
  if (!face.confident) return said("plain", "Maybe a face", "Changed, but not checked");
  if (face.similarity === null) return said("plain", "Changed", "Too brief to be checked");
  return said("good", "Protected", "Checked: no longer matches");
}

function inClip({ start, end, frames }) {
  const shares = Object.entries(frames).map(([action, number]) => `${DONE[action]} in ${counted(number, "frame")}`);
  return span(start, end) + (shares.length > 1 ? `: ${shares.join(", ")}` : "");
}

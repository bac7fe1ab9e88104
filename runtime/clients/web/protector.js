// Runs a file from `aurart fuse --standalone` with onnxruntime-web.

import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

const KEY_BYTES = 64;
const MARGIN = "rgb(128 128 128)";

// In a worker, so that the page answers while a frame is made.
ort.env.wasm.proxy = true;

/** Draws a random key. Use one for each photo, and one for a whole stream. */
export function drawKey() {
  return crypto.getRandomValues(new Uint8Array(KEY_BYTES));
}

export class Protector {
  #session;
  #frame;

  static async load(url) {
    return new Protector(await ort.InferenceSession.create(url));
  }

  constructor(session) {
    if (session.inputNames.join() !== "image,key") throw new Error("not a file from `aurart fuse --standalone`");
    const [, height, width] = session.inputMetadata[0].shape;
    this.size = { width, height };
    this.#session = session;
    this.#frame = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    this.#frame.imageSmoothingQuality = "high";
  }

  /**
   * Protects an ImageBitmap, which is scaled to just fit inside the model's frame.
   * Returns the copy as ImageData with the number of faces, and throws if there is no face or there are too many.
   */
  async protect(picture, key) {
    const { width, height } = this.size;
    const place = this.#fit(picture);
    const rgba = this.#frame.getImageData(0, 0, width, height).data;
    const rgb = new Uint8Array(width * height * 3);
    copyColours(rgba, 4, rgb, 3);
    const outputs = await this.#session.run({
      image: new ort.Tensor(rgb, [1, height, width, 3]),
      key: new ort.Tensor(key.slice(), [1, KEY_BYTES]), // the worker takes the array that it is given
    });
    const faces = outputs.scores.data.filter(Boolean).length;
    if (!faces || !outputs.protected.data.some(Boolean)) {
      throw new Error("no face was found, or more than the model has room for, so nothing is shown");
    }
    copyColours(outputs.protected.data, 3, rgba, 4);
    this.#frame.putImageData(new ImageData(rgba, width, height), 0, 0);
    return { image: this.#frame.getImageData(...place), faces };
  }

  /** Draws the picture in the middle of the frame, and returns its left, top, width and height there. */
  #fit(picture) {
    const frame = this.#frame;
    const { width, height } = this.size;
    const scale = Math.min(width / picture.width, height / picture.height);
    const [columns, rows] = [picture.width, picture.height].map((side) => Math.max(Math.round(side * scale), 1));
    const place = [(width - columns) >> 1, (height - rows) >> 1, columns, rows];
    frame.fillStyle = MARGIN;
    frame.fillRect(0, 0, width, height);
    // Transparency can draw a face that the model would not see.
    frame.fillStyle = "white";
    frame.fillRect(...place);
    frame.drawImage(picture, ...place);
    return place;
  }
}

function copyColours(source, sourceChannels, target, targetChannels) {
  for (let from = 0, to = 0; from < source.length; from += sourceChannels, to += targetChannels) {
    target[to] = source[from];
    target[to + 1] = source[from + 1];
    target[to + 2] = source[from + 2];
  }
}

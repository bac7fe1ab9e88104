// The page's controls. Only the model's output is ever shown.

import { Protector, drawKey } from "./protector.js";

const MODEL = "frame.onnx";
const [controls, photo, camera, status, save, result] = ["controls", "photo", "camera", "status", "save", "result"].map(
  (id) => document.getElementById(id),
);
let protector;
let stream;

function clear(message) {
  result.width = result.height = 0;
  save.hidden = true;
  URL.revokeObjectURL(save.href);
  status.textContent = message;
}

/** Protects and shows a file or the current frame of a video, and says whether that worked. */
async function show(source, name, key) {
  let picture;
  try {
    picture = await createImageBitmap(source); // upright, as its EXIF says, and in sRGB
    const { image, faces } = await protector.protect(picture, key);
    [result.width, result.height] = [image.width, image.height];
    result.getContext("2d").putImageData(image, 0, 0);
    status.textContent = `${name}: faces found: ${faces}. Check that this is everyone.`;
    return true;
  } catch (error) {
    clear(`${name}: ${error.message}`);
    return false;
  } finally {
    picture?.close();
  }
}

async function protectPhoto(file) {
  controls.disabled = true;
  clear("Protecting…");
  if (await show(file, file.name, drawKey())) {
    // A canvas holds pixels alone, so the copy has no metadata.
    save.href = URL.createObjectURL(await new Promise((done) => result.toBlob(done, "image/png")));
    save.hidden = false;
  }
  photo.value = "";
  controls.disabled = false;
}

async function protectCamera() {
  controls.disabled = photo.disabled = true;
  clear("Starting the camera…");
  try {
    stream = await navigator.mediaDevices.getUserMedia({ video: protector.size });
    const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
    await video.play();
    camera.textContent = "Stop the camera";
    controls.disabled = false;
    // Changes that differed from frame to frame would cancel in an average.
    const key = drawKey();
    while (stream.active) {
      await show(video, "Camera", key);
      await new Promise(requestAnimationFrame);
    }
    clear("The camera is off.");
  } catch (error) {
    clear(`Camera: ${error.message}`);
  }
  stopCamera();
  stream = undefined;
  camera.textContent = "Start the camera";
  controls.disabled = photo.disabled = false;
}

function stopCamera() {
  stream?.getTracks().forEach((track) => track.stop());
}

photo.onchange = () => photo.files.length && protectPhoto(photo.files[0]);
camera.onclick = () => (stream ? stopCamera() : protectCamera());
try {
  protector = await Protector.load(MODEL);
  controls.disabled = false;
  clear("Choose a photo, or start the camera.");
} catch (error) {
  clear(`${MODEL}: ${error.message}`);
}

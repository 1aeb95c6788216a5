// From a photo file to the pixels that the model takes.
const THUMBNAIL_SIDE = 320;

function drawn(source, width, height, quality = "low") {
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.fillStyle = "white"; // behind what is transparent
  context.fillRect(0, 0, width, height);
  context.imageSmoothingQuality = quality;
  context.drawImage(source, 0, 0, width, height);
  return canvas;
}

/**
 * The upright photo on a canvas, or null if it is unreadable. A large one is halved while that leaves one and a half
 * times `size`, as `predict` does. Halving averages four pixels in every browser; one big step would skip some.
 */
export async function decode(photo, size) {
  const bitmap = await createImageBitmap(photo).catch(() => null);
  if (!bitmap) return null;
  let picture = bitmap;
  while (Math.min(picture.width, picture.height) >= 3 * size) {
    picture = drawn(picture, Math.round(picture.width / 2), Math.round(picture.height / 2));
  }
  if (picture === bitmap) picture = drawn(bitmap, bitmap.width, bitmap.height);
  bitmap.close();
  return picture;
}

export function rgbBytes(canvas) {
  const rgba = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  const rgb = new Uint8Array(3 * canvas.width * canvas.height);
  for (let from = 0, to = 0; to < rgb.length; from += 4, to += 3) {
    rgb[to] = rgba[from];
    rgb[to + 1] = rgba[from + 1];
    rgb[to + 2] = rgba[from + 2];
  }
  return rgb;
}

/** As a data URI, like the pictures of the HTTP API. */
export async function thumbnail(canvas) {
  const scale = Math.min(1, THUMBNAIL_SIDE / Math.min(canvas.width, canvas.height));
  const small = drawn(canvas, Math.ceil(scale * canvas.width), Math.ceil(scale * canvas.height), "high");
  return new FileReaderSync().readAsDataURL(await small.convertToBlob({ type: "image/jpeg", quality: 0.8 }));
}

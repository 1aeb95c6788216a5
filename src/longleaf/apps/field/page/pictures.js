// Showing a stored photo.
import { photoOf, picturesOf } from "./store.js";

/** Shows the small picture that came with the answer or, until there is one, the photo itself. */
export async function showPicture(entry, image, heatMapFigure) {
  const pictures = await picturesOf(entry);
  image.alt = `Photo ${entry.number}`;
  if (pictures) {
    image.src = pictures.picture;
  } else {
    const photo = await photoOf(entry);
    if (!photo) return; // erased meanwhile
    image.src = URL.createObjectURL(photo);
    image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
  }
  if (heatMapFigure && pictures?.heatMap) {
    heatMapFigure.querySelector("img").src = pictures.heatMap;
    heatMapFigure.hidden = false;
  }
}

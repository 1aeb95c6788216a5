// Drawing the photo, its map and its marks, at any zoom. A spot is in pixels of the photo, and a point in the window's.
import { colourOf } from "./classes.js";

const FILL = 60; // of 255: how strongly the map tints the photo
const EDGE = 230;
const LARGEST_PIXEL = 16; // on the screen
const MARK = 5; // its radius
const RING = 16;
export const canvas = document.querySelector("#stage canvas");
const overlay = document.createElement("canvas");
let [zoom, middle] = [1, [0, 0]]; // at 1 the whole photo fits
let frame = 0;

/** What is drawn. Call `redraw` after a change. */
export const scene = { photo: null, marks: [], stroke: [], ring: null, hasMap: false, showsMap: true };

const fitting = () => Math.min(canvas.clientWidth / scene.photo.size[0], canvas.clientHeight / scene.photo.size[1]);
export const scale = () => zoom * fitting();

function centre() {
  const { x, y, width, height } = canvas.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}

export const spotAt = (point) => centre().map((at, axis) => middle[axis] + (point[axis] - at) / scale());
export const pointOf = ({ x, y }) => centre().map((at, axis) => at + ([x, y][axis] + 0.5 - middle[axis]) * scale());

/** It keeps the photo in the window. */
export function look(at = middle, wanted = 1) {
  if (!scene.photo) return;
  zoom = Math.max(1, Math.min(wanted, LARGEST_PIXEL / fitting()));
  middle = scene.photo.size.map((length, axis) => {
    const half = Math.min(length, [canvas.clientWidth, canvas.clientHeight][axis] / scale()) / 2;
    return Math.max(half, Math.min(at[axis], length - half));
  });
  redraw();
}

export function moveBy(...shift) {
  if (scene.photo) look(middle.map((at, axis) => at - shift[axis] / scale()), zoom);
}

/** What lies under the point stays there. */
export function zoomBy(factor, point = centre()) {
  if (!scene.photo) return;
  const before = spotAt(point);
  look(middle, zoom * factor);
  look(spotAt(point).map((after, axis) => middle[axis] + before[axis] - after), zoom);
}

/** A light tint, with a strong line wherever two classes meet. */
export function setMap({ classes, size: [width, height], places, lengths }) {
  scene.hasMap = places.length > 0;
  if (!scene.hasMap) return;
  const pen = Object.assign(overlay, { width, height }).getContext("2d");
  const colours = classes.map((name) => parseInt(colourOf(name).match(/\w\w/g).reverse().join(""), 16));
  const [image, numbers] = [pen.createImageData(width, height), new Uint8Array(width * height)];
  const pixels = new Uint32Array(image.data.buffer);
  lengths.reduce((start, length, run) => (numbers.fill(places[run], start, start + length), start + length), 0);
  for (let at = 0; at < numbers.length; at++) {
    const [own, column] = [numbers[at], at % width];
    const besideOther = (column > 0 && numbers[at - 1] !== own) || (column < width - 1 && numbers[at + 1] !== own);
    const isEdge = besideOther || (numbers[at - width] ?? own) !== own || (numbers[at + width] ?? own) !== own;
    pixels[at] = colours[own] | ((isEdge ? EDGE : FILL) << 24);
  }
  pen.putImageData(image, 0, 0);
}

export function redraw() {
  frame ||= requestAnimationFrame(draw);
}

function draw() {
  frame = 0;
  const { x, y, width, height } = canvas.getBoundingClientRect();
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  if (!scene.photo) return;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(-x, -y);
  const box = [...pointOf({ x: -0.5, y: -0.5 }), ...scene.photo.size.map((length) => length * scale())];
  pen.drawImage(scene.photo.image, ...box);

  function circle(spot, radius, line, lineWidth, fill = "transparent") {
    Object.assign(pen, { strokeStyle: line, lineWidth, fillStyle: fill }).beginPath();
    pen.arc(...pointOf(spot), radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
  if (scene.ring) {
    circle(scene.ring, RING, "#000", 5);
    circle(scene.ring, RING, "#fff", 2.5);
    return circle(scene.ring, 3, "#000", 1.5, "#fff");
  }
  if (scene.hasMap && scene.showsMap) pen.drawImage(overlay, ...box);
  for (const mark of [...scene.marks, ...scene.stroke]) circle(mark, MARK, "#000", 1.5, colourOf(mark.label));
}

new ResizeObserver(() => look(middle, zoom)).observe(canvas);

// Times as the phone's or camera's own clock showed them, written as 2025-06-01 14:05:09.
const EXIF_FOLDER = 0x8769;
const TIME_TAKEN = 0x9003;

export function localTime(date) {
  return new Date(date - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 19).replace("T", " ");
}

/** The time in a JPEG's EXIF tags, or null. */
export function timeTaken(bytes) {
  try {
    const tiff = exifSegment(new DataView(bytes.buffer));
    const little = tiff.getUint8(0) === 0x49;
    const valueOf = (tag, folder) => {
      const end = folder + 2 + 12 * tiff.getUint16(folder, little);
      for (let at = folder + 2; at < end; at += 12) {
        if (tiff.getUint16(at, little) === tag) return tiff.getUint32(at + 8, little);
      }
      throw new RangeError("no such tag");
    };
    const start = tiff.byteOffset + valueOf(TIME_TAKEN, valueOf(EXIF_FOLDER, tiff.getUint32(4, little)));
    const text = new TextDecoder().decode(bytes.subarray(start, start + 19)).replace(/^(\d+):(\d+):/, "$1-$2-");
    return /^[12]\d{3}-\d\d-\d\d \d\d:\d\d:\d\d$/.test(text) ? text : null;
  } catch {
    return null; // the tags are missing or broken
  }
}

function exifSegment(file) {
  for (let at = 2; file.getUint8(at) === 0xff; at += 2 + file.getUint16(at + 2)) {
    const isExif = file.getUint16(at) === 0xffe1 && file.getUint32(at + 4) === 0x45786966;
    if (isExif) return new DataView(file.buffer, at + 10);
  }
  throw new RangeError("no EXIF segment");
}

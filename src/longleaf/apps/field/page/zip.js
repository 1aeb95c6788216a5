// A ZIP file without compression, which photos would not gain from. It only points at them, so it takes no memory.
const MOST_32 = 0xffffffff;
const MOST_16 = 0xffff;
const UTF8_NAMES = 0x800;
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

export function crc32(bytes) {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 0xff] ^ (crc >>> 8);
  return ~crc >>> 0;
}

const little = (width) => (value) => Array.from({ length: width }, (_, at) => Math.floor(value / 256 ** at) % 256);
const [u16, u32, u64] = [2, 4, 8].map(little);
const packed = (...fields) => Uint8Array.from(fields.flat());

function dosTime(time) {
  const [year, month, day, hour, minute, second] = time.match(/\d+/g).map(Number);
  const date = (Math.max(0, year - 1980) << 9) | (month << 5) | day;
  return [...u16((hour << 11) | (minute << 5) | (second >> 1)), ...u16(date)];
}

function headers({ name, blob, crc, time }, offset) {
  const text = [...new TextEncoder().encode(name)];
  const far = offset >= MOST_32 ? [...u16(1), ...u16(8), ...u64(offset)] : []; // ZIP64, past 4 GB
  const version = u16(far.length ? 45 : 20);
  const sizes = [u32(blob.size), u32(blob.size), u16(text.length)];
  const shared = [version, u16(UTF8_NAMES), u16(0), dosTime(time), u32(crc), ...sizes];
  const place = [u16(far.length), u16(0), u16(0), u16(0), u32(0), u32(Math.min(offset, MOST_32))];
  return {
    local: packed(u32(0x04034b50), ...shared, u16(0), text),
    central: packed(u32(0x02014b50), version, ...shared, ...place, text, far),
  };
}

function ending(count, size, offset) {
  const counts = u16(Math.min(count, MOST_16));
  const plain = [u32(0x06054b50), u32(0), counts, counts, u32(size), u32(Math.min(offset, MOST_32)), u16(0)];
  if (count < MOST_16 && offset < MOST_32) return packed(...plain);
  const wide = [u32(0x06064b50), u64(44), u16(45), u16(45), u64(0), u64(count), u64(count), u64(size), u64(offset)];
  const locator = [u32(0x07064b50), u32(0), u64(offset + size), u32(1)];
  return packed(...wide, ...locator, ...plain);
}

/** Each file has a `name`, a `blob` of under 4 GB, its `crc`, and a `time` as `times.js` writes it. */
export function zip(files) {
  const [body, directory] = [[], []];
  let offset = 0;
  for (const file of files) {
    const { local, central } = headers(file, offset);
    body.push(local, file.blob);
    directory.push(central);
    offset += local.length + file.blob.size;
  }
  const size = directory.reduce((sum, header) => sum + header.length, 0);
  return new Blob([...body, ...directory, ending(files.length, size, offset)], { type: "application/zip" });
}

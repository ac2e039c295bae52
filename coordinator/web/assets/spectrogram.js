// A picture of a sound: time across, and pitch upward on the mel scale.

const [WINDOW, HOP, ROWS] = [512, 160, 192];
/** Decibels between the darkest colour and the brightest, which is the excerpt's loudest point. */
const RANGE = 70;
/** So that near silence is not blown up: the least that the brightest stands for, in decibels of full scale. */
const QUIETEST = -50;
const COLOURS = [[11, 11, 30], [62, 24, 110], [168, 48, 108], [243, 122, 58], [252, 240, 176]];

const angles = Array.from({ length: WINDOW }, (_, n) => (2 * Math.PI * n) / WINDOW);
const [COS, SIN] = [Float32Array.from(angles, Math.cos), Float32Array.from(angles, Math.sin)];
const REVERSED = Uint16Array.from(angles, (_, n) => parseInt([...(n + WINDOW).toString(2)].reverse().join(""), 2) >> 1);
const PALETTE = new Uint32Array(
  Uint8Array.from({ length: 256 * 4 }, (_, at) => {
    const [place, channel] = [((at >> 2) / 256) * (COLOURS.length - 1), at & 3];
    const [low, high] = [0, 1].map((step) => COLOURS[Math.floor(place) + step][channel] ?? 255);
    return low + (high - low) * (place % 1);
  }).buffer,
);

/** The frequency that is drawn `share` of the way up. */
export const hertz = (share, rate) => 700 * ((1 + rate / 2 / 700) ** share - 1);

/** The Fourier transform, in place, of values that are in bit-reversed order. */
function transform(re, im) {
  for (let half = 1; half < WINDOW; half *= 2) {
    for (let k = 0; k < half; k++) {
      const turn = (k * WINDOW) / (2 * half);
      for (let a = k, b = k + half; a < WINDOW; a += 2 * half, b += 2 * half) {
        const x = re[b] * COS[turn] + im[b] * SIN[turn];
        const y = im[b] * COS[turn] - re[b] * SIN[turn];
        re[b] = re[a] - x;
        im[b] = im[a] - y;
        re[a] += x;
        im[a] += y;
      }
    }
  }
}

/** The spectrogram of `samples`, as an `ImageData`. */
export function spectrogram(samples, rate) {
  const columns = Math.ceil(samples.length / HOP);
  const edges = Array.from({ length: ROWS + 1 }, (_, row) => Math.round((hertz(row / ROWS, rate) / rate) * WINDOW));
  const [re, im, levels] = [WINDOW, WINDOW, columns * ROWS].map((length) => new Float32Array(length));
  let loudest = QUIETEST;
  for (let column = 0; column < columns; column++) {
    const first = column * HOP + (HOP - WINDOW) / 2;
    re.fill(0);
    im.fill(0);
    // A Hann window, scaled so that a sine of full scale has a magnitude of 1.
    for (let n = Math.max(0, -first); n < Math.min(WINDOW, samples.length - first); n++) {
      re[REVERSED[n]] = (samples[first + n] * (1 - COS[n]) * 2) / WINDOW;
    }
    transform(re, im);
    for (let row = 0; row < ROWS; row++) {
      let power = 0;
      for (let bin = edges[row]; bin < Math.max(edges[row + 1], edges[row] + 1); bin++) {
        power = Math.max(power, re[bin] * re[bin] + im[bin] * im[bin]);
      }
      const level = 10 * Math.log10(power);
      levels[(ROWS - 1 - row) * columns + column] = level;
      loudest = Math.max(loudest, level);
    }
  }
  const image = new ImageData(columns, ROWS);
  const pixels = new Uint32Array(image.data.buffer);
  for (let at = 0; at < levels.length; at++) {
    pixels[at] = PALETTE[Math.max(0, Math.floor(255 * (1 + (levels[at] - loudest) / RANGE)))];
  }
  return image;
}

// Fetching a clip with the seconds around it, and playing and showing it.

import { call } from "./api.js";
import { hertz, spectrogram } from "./spectrogram.js";

/** Every browser takes a buffer of any rate between these. Others are played at their speed all the same. */
const RATES = [8000, 96000];
const [clip, around] = ["clip", "around"].map((id) => document.getElementById(id));
const audio = new AudioContext();
let playing;

/** An excerpt. `start` and `end` are the clip's, as shares of it. */
export async function fetchSound(desk, id) {
  const bytes = await call(`/desks/${desk}/clips/${id}`, "arrayBuffer");
  const [[rate, first, length], whole] = [new Uint32Array(bytes, 0, 3), new Int16Array(bytes, 12)];
  const buffer = audio.createBuffer(1, whole.length, Math.min(Math.max(rate, RATES[0]), RATES[1]));
  const samples = buffer.getChannelData(0);
  for (let at = 0; at < whole.length; at++) samples[at] = whole[at] / 32768;
  const [start, end] = [first / whole.length, (first + length) / whole.length];
  return { buffer, rate, start, end, image: spectrogram(samples, rate) };
}

/** Draws `sound`, or with none, nothing. */
export function show(sound) {
  const { image, start, end, rate } = sound ?? { image: new ImageData(1, 1), start: 0, end: 1 };
  for (const [view, from, to] of [[clip, start, end], [around, 0, 1]]) {
    const size = { width: Math.ceil((to - from) * image.width), height: image.height };
    Object.assign(view.querySelector("canvas"), size).getContext("2d").putImageData(image, -Math.floor(from * image.width), 0);
  }
  Object.assign(around.querySelector(".window").style, { left: `${100 * start}%`, right: `${100 * (1 - end)}%` });
  for (const [id, share] of sound ? [["highest", 1], ["middle", 0.5]] : []) {
    document.getElementById(id).textContent = `${(hertz(share, rate) / 1000).toFixed(1)} kHz`;
  }
}

/** A browser stays silent until the page has been touched. */
export const isAudible = () => audio.state === "running";
export const unmute = () => audio.resume();

export function stop() {
  playing?.source.stop();
  playing?.sweeps.forEach((sweep) => sweep.cancel());
  playing = undefined;
}

/** Plays the clip, or the `whole` excerpt. */
export function play({ buffer, rate, start, end }, whole) {
  stop();
  const [from, to] = whole ? [0, 1] : [start, end];
  const source = new AudioBufferSourceNode(audio, { buffer, playbackRate: rate / buffer.sampleRate });
  source.connect(audio.destination);
  source.start(0, from * buffer.duration, (to - from) * buffer.duration);
  const sweep = (view, left, right) => {
    const places = [from, to].map((share) => `${(100 * (share - left)) / (right - left)}%`);
    return view.querySelector(".cursor").animate({ left: places }, (1000 * (to - from) * buffer.length) / rate);
  };
  playing = { source, sweeps: [sweep(clip, start, end), sweep(around, 0, 1)] };
}

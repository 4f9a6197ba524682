// All that porting a speech model takes: feed whole hops, and carry the state from call to call.
import * as ort from "./ort.wasm.min.mjs";

const FORMAT_VERSION = 1;
const ARRAYS = { float32: Float32Array, int32: Int32Array, int64: BigInt64Array, uint8: Uint8Array, int8: Int8Array };

export async function loadModel(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url}: ${response.statusText}`);
  const bytes = new Uint8Array(await response.arrayBuffer());
  const entries = metadataEntries(bytes);
  if (!(Number(entries.format_version) <= FORMAT_VERSION)) {
    throw new Error(`${url} is not an edgecombo model that this page can read`);
  }
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(bytes);
  return { session, metadata: JSON.parse(entries.edgecombo) };
}

export class Stream {
  constructor({ session, metadata }) {
    this.session = session;
    this.metadata = metadata;
    this.pending = new Float32Array(0);
    this.rowsToDrop = metadata.look_ahead_hops;
    this.state = {};
    for (const [name, { dtype, shape }] of Object.entries(metadata.state)) {
      const zeros = new ARRAYS[dtype](shape.reduce((a, b) => a * b, 1));
      this.state[name] = new ort.Tensor(dtype, zeros, shape);
    }
  }

  // Takes samples in [-1, 1] at the model's rate, and gives a frame for each 10 ms.
  // Wait for one push before the next.
  async push(samples) {
    const { hop_samples: hop, labels } = this.metadata;
    const audio = Float32Array.from([...this.pending, ...samples]);
    const hops = Math.floor(audio.length / hop);
    this.pending = audio.slice(hops * hop);
    if (!hops) return [];
    const tensor = new ort.Tensor("float32", audio.slice(0, hops * hop), [hops, hop]);
    const outputs = await this.session.run({ audio: tensor, ...this.state });
    for (const name in this.state) this.state[name] = outputs[`next_${name}`];
    const frames = Array.from({ length: hops }, (_, row) => ({
      probabilities: outputs.probabilities.data.slice(row * labels.length, (row + 1) * labels.length),
      activity: outputs.activity.data[row],
      warp: outputs.warp.data[row],
    })).slice(this.rowsToDrop);
    this.rowsToDrop = Math.max(this.rowsToDrop - hops, 0);
    return frames;
  }
}

// onnxruntime-web does not show a model's metadata, so read it from the protobuf message:
// field 14 of the model holds the entries, each with a key (1) and a value (2).
function metadataEntries(bytes) {
  const text = (entry, number) => new TextDecoder().decode(fields(entry, number)[0]);
  return Object.fromEntries(fields(bytes, 14).map((entry) => [text(entry, 1), text(entry, 2)]));
}

function fields(bytes, number) {
  const found = [];
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[at++] ?? 0;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  while (at < bytes.length) {
    const tag = varint();
    const value = varint();
    if (tag % 8 !== 2) continue;
    if (tag >> 3 === number) found.push(bytes.subarray(at, at + value));
    at += value;
  }
  return found;
}

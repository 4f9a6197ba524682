// The compiled model, which does all the signal processing and searching. See docs/c.md.
class Model {
  static async unpack(base64) {
    const packed = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
    const { instance } = await WebAssembly.instantiate(await new Response(unpacked).arrayBuffer());
    return new Model(instance.exports);
  }

  constructor(exports) {
    const { buffer } = exports.memory;
    const text = new Uint8Array(buffer, exports.description());
    const { outputs, metadata } = JSON.parse(new TextDecoder().decode(text.subarray(0, text.indexOf(0))));
    this.exports = exports;
    this.metadata = metadata;
    this.hop = new Int16Array(buffer, exports.samples(), metadata.hop_samples);
    // Views of the module's memory: each always holds the newest frame's values.
    this.outputs = {};
    for (const [name, length] of Object.entries(outputs)) {
      this.outputs[name] = new Float32Array(buffer, exports[name](), length);
    }
    exports.reset();
  }

  // Yields once for each 10 ms frame. `samples` is a whole number of hops.
  *frames(samples) {
    for (let start = 0; start < samples.length; start += this.hop.length) {
      for (let i = 0; i < this.hop.length; i++) {
        this.hop[i] = Math.max(-32768, Math.min(32767, Math.round(samples[start + i] * 32768)));
      }
      if (this.exports.push()) yield;
    }
  }

  // Forgets what was said, but keeps what it has learned of the speaker's voice.
  restart() {
    while (this.exports.flush());
  }
}

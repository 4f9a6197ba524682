// The microphone, as blocks of samples at the model's rate. The browser does any resampling.

// A whole number of hops, and an even number of samples at every usual rate.
const BLOCK_S = 0.08;
// The browser's voice filters take a held "sss" for noise.
const UNFILTERED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };

class Microphone {
  // `onBlock(samples, time)` may be slow: blocks wait their turn. `wanted(time)` can skip one.
  constructor({ rate, recorder, wanted, onBlock, onError }) {
    Object.assign(this, { rate, recorder, wanted, onBlock, onError });
  }

  async open() {
    if (!navigator.mediaDevices) throw new DOMException("", "InsecureError");
    try {
      this.stream = await navigator.mediaDevices.getUserMedia({ audio: UNFILTERED });
      this.stream.getTracks()[0].onended = () => this.onError(new DOMException("", "UnpluggedError"));
      this.source = this.#connect();
      await this.context.audioWorklet.addModule(`data:text/javascript;base64,${this.recorder}`);
      this.source.connect(this.#record());
      this.context.resume();
    } catch (error) {
      this.close();
      throw error;
    }
  }

  close() {
    this.stream?.getTracks().forEach((track) => track.stop());
    if (this.context?.state !== "closed") this.context?.close();
  }

  #connect() {
    try {
      this.context = new AudioContext({ sampleRate: this.rate });
      return this.context.createMediaStreamSource(this.stream);
    } catch {
      // Firefox before 148 takes a microphone only at the sound card's own rate.
      this.context?.close();
      this.context = new AudioContext();
      return this.context.createMediaStreamSource(this.stream);
    }
  }

  #record() {
    const blockLength = 2 * Math.round((this.context.sampleRate * BLOCK_S) / 2);
    const node = new AudioWorkletNode(this.context, "recorder", {
      numberOfOutputs: 0,
      channelCount: 1,
      channelCountMode: "explicit",
      processorOptions: { blockLength },
    });
    let previous = new Float32Array(blockLength);
    let queue = Promise.resolve();
    node.port.onmessage = ({ data: { samples, time } }) => {
      const before = previous;
      previous = samples;
      const deliver = async () => {
        if (!this.wanted(time)) return;
        const ready = this.context.sampleRate === this.rate ? samples : await this.#resample(before, samples);
        if (this.wanted(time)) this.onBlock(ready, time);
      };
      queue = queue.then(deliver).catch(this.onError);
    };
    return node;
  }

  // The middle half of two blocks, since the ends of a resampled piece are distorted.
  async #resample(before, block) {
    const length = Math.round(this.rate * BLOCK_S);
    const offline = new OfflineAudioContext(1, 2 * length, this.rate);
    const buffer = new AudioBuffer({ length: 2 * block.length, sampleRate: this.context.sampleRate });
    buffer.copyToChannel(before, 0);
    buffer.copyToChannel(block, 0, block.length);
    const source = new AudioBufferSourceNode(offline, { buffer });
    source.connect(offline.destination);
    source.start();
    return (await offline.startRendering()).getChannelData(0).subarray(length / 2, (3 * length) / 2);
  }
}

// Runs on the audio thread, and hands the microphone's samples to the page in blocks.
class Recorder extends AudioWorkletProcessor {
  constructor({ processorOptions }) {
    super();
    this.block = new Float32Array(processorOptions.blockLength);
    this.filled = 0;
  }

  process([[samples]]) {
    for (const sample of samples ?? []) {
      this.block[this.filled++] = sample;
      if (this.filled < this.block.length) continue;
      this.port.postMessage({ samples: this.block, time: Date.now() });
      this.filled = 0;
    }
    return true;
  }
}

registerProcessor("recorder", Recorder);

// Runs model.wasm on inputs.bin and writes answers.bin, through the module's documented exports.
const fs = require("node:fs");

const model = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync("model.wasm"))).exports;
const memory = Buffer.from(model.memory.buffer);
const start = model.description();
const { outputs, metadata } = JSON.parse(memory.toString("utf8", start, memory.indexOf(0, start)));

const isSpeech = metadata.kind === "speech";
const size = isSpeech ? 2 * metadata.hop_samples : 4 * metadata.features;
const inputs = fs.readFileSync("inputs.bin");
const answer = memory.subarray(model.probabilities()).subarray(0, 4 * outputs.probabilities);
const answers = [];
if (isSpeech) model.reset();
for (let at = 0; at < inputs.length; at += size) {
  inputs.copy(memory, isSpeech ? model.samples() : model.features(), at, at + size);
  if (isSpeech ? model.push() : model.predict() >= 0) answers.push(Buffer.from(answer));
}
fs.writeFileSync("answers.bin", Buffer.concat(answers));

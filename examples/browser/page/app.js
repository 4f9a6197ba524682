import { loadModel, Stream } from "./recogniser.js";

// Each 10 ms frame moves the brightness this far towards the sound's probability.
const RISE = 0.25;
const FALL = 0.04;
const WORDS = {
  aa: "father", ae: "cat", ah: "cup", ao: "saw", aw: "cow", ay: "my", b: "bee", ch: "cheese",
  d: "dog", dh: "this", eh: "bed", er: "bird", ey: "day", f: "fish", g: "go", hh: "hat", ih: "sit",
  iy: "see", jh: "jam", k: "key", l: "leg", m: "moon", n: "nose", ng: "sing", ow: "boat", oy: "toy",
  p: "pen", r: "red", s: "sun", sh: "ship", t: "tea", th: "thin", uh: "book", uw: "blue", v: "van",
  w: "wet", y: "yes", z: "zoo", zh: "measure",
};

const element = (id) => document.getElementById(id);
const say = (text) => { element("status").textContent = text; };
const sum = (values) => values.reduce((a, b) => a + b, 0);
let model, sounds, target, stopListening;
let levels = new Map();

function choose(label) {
  target = label;
  element("letter").textContent = label;
  const arpabet = sounds.every((sound) => Object.hasOwn(WORDS, sound));
  element("example").textContent = arpabet ? `as in “${WORDS[label]}”` : "";
  draw();
}

function follow({ probabilities, activity }) {
  const { labels, priors } = model.metadata;
  const columns = sounds.map((sound) => labels.indexOf(sound));
  // As in the Python runtime, a sound that was rare in training gets a fairer chance.
  const spoken = sum(columns.map((column) => priors[column]));
  const own = columns.map((column) => probabilities[column] / Math.sqrt(priors[column] / spoken + 1e-3));
  // A model that never learned silence still names a sound there; activity says whether it is one.
  const gate = activity / (sum(own) || 1);
  sounds.forEach((sound, index) => {
    const level = levels.get(sound) ?? 0;
    const step = own[index] * gate - level;
    levels.set(sound, level + step * (step > 0 ? RISE : FALL));
  });
}

function draw() {
  const score = levels.get(target) ?? 0;
  element("letter").style.setProperty("--score", score.toFixed(3));
  element("score").value = score;
  if (!stopListening) return;
  const [heard, level] = [...levels].reduce((a, b) => (b[1] > a[1] ? b : a), ["", 0]);
  const text = level < 0.3 ? "Listening…" : heard === target ? "That’s it!" : `That sounds like ${heard}`;
  if (text !== element("status").textContent) say(text);
}

async function listen() {
  if (!navigator.mediaDevices) throw new Error("browsers allow it only on localhost or over HTTPS");
  // The browser resamples. Its voice filters are off, since they take a held "sss" for noise.
  const context = new AudioContext({ sampleRate: model.metadata.sample_rate });
  let microphone;
  const release = () => {
    microphone?.getTracks().forEach((track) => track.stop());
    context.close();
  };
  try {
    microphone = await navigator.mediaDevices.getUserMedia({
      audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false },
    });
    await context.audioWorklet.addModule("microphone.js");
    const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
    const worklet = new AudioWorkletNode(context, "microphone", mono);
    const stream = new Stream(model);
    let queue = Promise.resolve();
    worklet.port.onmessage = ({ data: samples }) => {
      queue = queue.then(async () => {
        const frames = await stream.push(samples);
        if (context.state === "closed") return;
        frames.forEach(follow);
        draw();
        // Build on this event for a game of your own.
        document.dispatchEvent(new CustomEvent("frames", { detail: { samples, frames } }));
      }).catch((error) => stop(`The model failed: ${error.message}`));
    };
    context.createMediaStreamSource(microphone).connect(worklet);
    microphone.getTracks()[0].onended = () => stop("The microphone was disconnected.");
    return release;
  } catch (error) {
    release();
    throw error;
  }
}

function stop(message) {
  stopListening?.();
  stopListening = undefined;
  levels = new Map();
  draw();
  element("listen").textContent = "Listen";
  say(message);
}

element("listen").onclick = async () => {
  if (stopListening) return stop("Stopped.");
  element("listen").disabled = true;
  try {
    stopListening = await listen();
    element("listen").textContent = "Stop";
  } catch (error) {
    say(`Cannot use the microphone: ${error.message}`);
  }
  element("listen").disabled = false;
};

try {
  model = await loadModel("model.onnx");
  sounds = model.metadata.labels.filter((label) => !model.metadata.silence_labels.includes(label));
  choose(sounds.includes("s") ? "s" : sounds[0]);
  for (const sound of sounds) {
    const input = Object.assign(document.createElement("input"), {
      type: "radio", name: "sound", checked: sound === target, onchange: () => choose(sound),
    });
    const label = document.createElement("label");
    label.append(input, sound);
    element("sounds").append(label);
  }
  element("listen").disabled = false;
  say("Choose a sound, press Listen and say it.");
} catch (error) {
  say(`Cannot load the model: ${error.message}`);
}

// Pick, listen, show the verdict. Each press of Listen is one attempt, so a verdict stays.

// A shorter delay is caught up, since an attempt ends.
const LONGEST_LAG_MS = 3000;
const NO_AUDIO_MS = 8000;
// Some browsers ask for the microphone each time it is opened, so it stays open between tries.
const IDLE_MS = 60_000;
const STORED_CHOICE = `edgecombo ${location.pathname}`;

const starred = new Set();
let model, microphone, opening, exercise, attempt, timer;

const groupOf = (chosen) => ("phrase" in chosen ? data.words : data.sounds);
const keyOf = (chosen) => JSON.stringify(["phrase" in chosen, chosen.letters, chosen.example]);

function present(sounds) {
  const words = exercise.whole ? [] : (model.metadata.words.pronunciations[exercise.phrase] ?? []);
  showExercise(exercise, sounds ?? words.map(([usual]) => usual.map((label) => ({ label }))));
}

function choose(chosen) {
  exercise = chosen;
  rest();
  element("words").setAttribute("aria-current", groupOf(chosen) === data.words);
  element("sounds").setAttribute("aria-current", groupOf(chosen) === data.sounds);
  try {
    localStorage.setItem(STORED_CHOICE, keyOf(chosen));
  } catch {
    // The browser is set to store nothing.
  }
}

function lastChoice() {
  try {
    return [...data.words, ...data.sounds].find((each) => keyOf(each) === localStorage.getItem(STORED_CHOICE));
  } catch {
    return undefined;
  }
}

function step(by) {
  const group = groupOf(exercise);
  choose(group.at((group.indexOf(exercise) + by) % group.length));
}

function after(delayMs, action) {
  clearTimeout(timer);
  timer = setTimeout(action, delayMs);
}

function endAttempt(sounds) {
  attempt = undefined;
  after(IDLE_MS, release);
  present(sounds);
}

function rest() {
  endAttempt();
  say("ready", "Press Listen, then say it.");
}

function release() {
  microphone?.close();
  microphone = opening = undefined;
}

function fail(error) {
  endAttempt();
  release();
  showTrouble(error.name);
}

async function listen() {
  const own = (attempt = new Attempt(model, exercise, groupOf(exercise)));
  clearTimeout(timer);
  present();
  if (!microphone) say("opening", "Please allow the microphone.");
  try {
    await (opening ??= openMicrophone());
  } catch (error) {
    return fail(error);
  }
  if (attempt !== own) return after(IDLE_MS, release);
  attempt.started = Date.now();
  after(NO_AUDIO_MS, () => fail(new Error()));
  say("listening", "I’m listening. Say it now!");
}

async function openMicrophone() {
  const opened = new Microphone({
    rate: model.metadata.sample_rate,
    recorder: data.recorder,
    wanted: (time) => time >= attempt?.started,
    onBlock: hear,
    onError: fail,
  });
  await opened.open();
  microphone = opened;
}

function hear(samples, time) {
  if (Date.now() - time > LONGEST_LAG_MS) return fail(new DOMException("", "TooSlowError"));
  // A microphone gives zeros while it starts. After those, the room's own noise would pass for speech.
  const first = attempt.hasBegun ? 0 : samples.findIndex(Boolean);
  if (first < 0) return;
  attempt.hasBegun = true;
  for (const _ of model.frames(samples.subarray(Math.ceil(first / model.hop.length) * model.hop.length))) {
    const verdict = attempt.follow();
    if (verdict) return conclude(verdict);
  }
  showLevel(attempt.brightness, attempt.hearsSpeech);
  after(NO_AUDIO_MS, () => fail(new Error()));
}

function conclude(verdict) {
  if (verdict.kind === "right") starred.add(exercise);
  endAttempt(verdict.sounds);
  showVerdict(verdict, exercise);
  document.dispatchEvent(new CustomEvent("verdict", { detail: { exercise, ...verdict } }));
}

async function start() {
  if (!window.DecompressionStream || !window.WebAssembly) return showTrouble("OldBrowserError");
  try {
    model = await Model.unpack(element("module").textContent);
  } catch (error) {
    // The archive's checksum was right, so a module that does not compile needs a newer browser.
    return showTrouble(error.name === "CompileError" ? "OldBrowserError" : "DamagedError");
  }
  element("listen").onclick = () => (attempt ? rest() : listen());
  element("previous").onclick = () => step(-1);
  element("next").onclick = () => step(1);
  element("words").onclick = () => showPicker("Pick a word", data.words, exercise, starred, choose);
  element("sounds").onclick = () => showPicker("Pick a sound", data.sounds, exercise, starred, choose);
  element("sounds").hidden = !data.sounds.length;
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) return;
    if (attempt) rest();
    release();
  });
  choose(lastChoice() ?? data.words[0]);
}

start();

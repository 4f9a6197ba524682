// All that is shown. Words and labels are only ever set as text.
const data = JSON.parse(document.getElementById("data").textContent);
const element = (id) => document.getElementById(id);

const SLACK_PX = 8;
const ALLOW = "Ask a grown-up to allow it, with the icon beside the page’s address. Then press Listen.";
const TROUBLES = {
  NotAllowedError: ["The microphone is blocked.", ALLOW],
  SecurityError: ["The microphone is blocked.", ALLOW],
  NotFoundError: ["No microphone was found.", "Plug one in, then press Listen."],
  NotReadableError: ["The microphone is busy.", "Close other apps that use it, then press Listen."],
  UnpluggedError: ["The microphone was unplugged.", "Plug it back in, then press Listen."],
  InsecureError: ["The microphone is not allowed here.", "Open this page with https://, or from a saved file."],
  TooSlowError: ["This device cannot keep up.", "Close other tabs and apps, then press Listen."],
  OldBrowserError: ["This browser is too old.", "Update it, or open the page in another."],
  DamagedError: ["This page is damaged.", "Load it again, or get a new copy."],
  other: ["The microphone gives no sound.", "Check that it is not muted, then press Listen."],
};

function make(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const named = ({ letters, example }) => (example ? `“${letters}” as in ${example}` : `“${letters}”`);

// `mood` sets the colours and the face. Trouble has a box of its own, which is read out at once.
function say(mood, text, trouble = []) {
  document.body.dataset.mood = mood;
  if (element("status").textContent !== text) element("status").textContent = text;
  element("trouble").replaceChildren(...trouble.map((line, i) => make(i ? "span" : "strong", "", `${line} `)));
  element("action").textContent = mood === "listening" || mood === "opening" ? "Stop" : "Listen";
  fitCard();
}

function showTrouble(name) {
  say("trouble", "", TROUBLES[name] ?? TROUBLES.other);
}

// `sounds` has, for each word, its sounds' labels and, after an attempt, whether each was `ok`.
function showExercise(exercise, sounds) {
  element("picture").textContent = exercise.picture;
  element("letters").textContent = exercise.letters;
  element("example").textContent = exercise.example && `as in ${exercise.example}`;
  element("tiles").replaceChildren(...sounds.map((word) => make("span", "word", ...word.map(tile))));
  element("card").classList.toggle("sound", !("phrase" in exercise) || Boolean(exercise.example));
  showLevel(0, false);
}

function tile({ label, ok }) {
  const spelling = data.labels[label];
  const [state, remark] = ok === undefined ? ["", ""] : ok ? ["right", ": right"] : ["wrong", ": try again"];
  const made = make("span", `tile ${state}`, spelling.letters);
  made.title = named(spelling) + remark;
  made.setAttribute("role", "img");
  return made;
}

function showLevel(brightness, hearsSpeech) {
  element("card").style.setProperty("--brightness", brightness.toFixed(2));
  element("listen").classList.toggle("hearing", hearsSpeech);
}

function showVerdict({ kind, rival, sounds }, exercise) {
  const wrong = sounds?.flat().filter(({ ok }) => !ok) ?? [];
  const hint = wrong.length ? `Try ${named(data.labels[best(wrong, ({ score }) => -score).label])}.` : "Try again!";
  const texts = {
    right: "That’s it! Well done!",
    nearly: `Nearly! ${hint}`,
    rival: rival && `I heard ${named(rival)}. ${hint}`,
    other: "I heard something else. Try again!",
    silence: "I didn’t hear you. Come closer and try again.",
  };
  say(kind === "right" ? "right" : "again", texts[kind]);
  showLevel(kind === "right" && "column" in exercise ? 1 : 0, false);
}

// Shrinks a long word or phrase until it fits. At the smallest size it may wrap and scroll.
function fitCard() {
  const face = element("face");
  face.classList.remove("crowded");
  for (let scale = 1; scale > 0.25; scale *= 0.9) {
    face.style.setProperty("--scale", scale);
    if (face.scrollWidth <= face.clientWidth && face.scrollHeight <= face.clientHeight) return;
  }
  face.classList.add("crowded");
}

function showPicker(title, group, chosen, starred, onPick) {
  const buttons = group.map((exercise) => {
    const { picture, letters, example } = exercise;
    const parts = example ? [make("b", "", letters), " ", make("small", "", example)] : [make("b", "", letters)];
    if (picture && "phrase" in exercise) parts.unshift(Object.assign(make("i", "", picture), { ariaHidden: "true" }));
    const button = make("button", starred.has(exercise) ? "starred" : "", ...parts);
    button.dir = "auto";
    button.autofocus = exercise === chosen;
    button.setAttribute("aria-current", exercise === chosen);
    button.onclick = () => {
      element("picker").close();
      onPick(exercise);
    };
    return button;
  });
  element("picker-title").textContent = title;
  element("choices").className = group === data.sounds ? "short" : "";
  element("choices").style.setProperty("--longest", Math.max(...group.map(({ letters }) => letters.length)));
  element("choices").replaceChildren(...buttons);
  element("picker").showModal();
  showMore();
}

// Many browsers hide their scroll bars, so a bar says that the list goes on.
function showMore() {
  const { scrollTop, scrollHeight, clientHeight } = element("choices");
  element("more").hidden = scrollHeight <= clientHeight + element("more").offsetHeight + SLACK_PX;
  element("more").disabled = scrollTop + clientHeight >= scrollHeight - SLACK_PX;
}

element("choices").onscroll = showMore;
element("more").onclick = () => element("choices").scrollBy({ top: 0.7 * element("choices").clientHeight });
element("about-button").onclick = () => element("about").showModal();
for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();
addEventListener("resize", () => {
  fitCard();
  showMore();
});

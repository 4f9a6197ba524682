// One try at an exercise: when it is over, and how it went. Scores and pass marks are the model's.

// Times are in frames of 10 ms.
const WAIT = 800;
const PAUSE = 70;
const PAUSE_IN_PHRASE = 140;
// Less speech than this is a click or a bump.
const LEAST_SPEECH = 8;
// The model slowly takes a steady sound for the room's, so a held one is judged by its start.
const HELD = 50;
// A sound that cannot be held is judged by its best few frames, near the start.
const BRIEF = 3;
const BRIEF_WITHIN = 20;
// Listening ends after this long, and a little more for each sound of a phrase.
const LONGEST = 600;
const LONGEST_A_SOUND = 30;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(values) / (values.length || 1);
const best = (items, score) => items.reduce((a, b) => (score(b) > score(a) ? b : a));

class Attempt {
  constructor(model, exercise, group) {
    Object.assign(this, { model, exercise, group, words: model.metadata.words, waited: 0 });
    const parts = this.words.pronunciations[exercise.phrase] ?? [];
    this.soundCount = sum(parts.map(([usual]) => usual.length)) || 1;
    this.pause = parts.length > 1 ? PAUSE_IN_PHRASE : PAUSE;
    this.#restart();
  }

  // Takes the model's newest frame. Gives the verdict once the attempt is over.
  follow() {
    const { activity, label_scores } = this.model.outputs;
    if (activity[0] > 0.5) {
      this.speech++;
      this.quiet = 0;
      if (this.opening.length < HELD) this.opening.push(label_scores.slice());
    } else {
      this.quiet++;
    }
    if (this.speech < LEAST_SPEECH) {
      if (++this.waited > WAIT && !this.speech) return { kind: "silence" };
      if (this.speech && this.quiet > PAUSE) this.#restart();
      return null;
    }
    const tooLong = ++this.length > LONGEST + LONGEST_A_SOUND * this.soundCount;
    if (this.quiet < this.pause && !tooLong) return null;
    return "phrase" in this.exercise ? this.#judgePhrase() : this.#judgeSound();
  }

  get hearsSpeech() {
    return this.speech > 0 && this.quiet < 15;
  }

  // From 0 to 1: how well a single sound has been said so far. The pass mark gives a half.
  get brightness() {
    if (!("column" in this.exercise) || this.speech < LEAST_SPEECH) return 0;
    return Math.max(0, 1 - (1 - this.#score(this.exercise)) / (2 * (1 - this.words.pass_mark)));
  }

  #restart() {
    this.model.restart();
    Object.assign(this, { speech: 0, quiet: 0, length: 0, opening: [] });
  }

  #score({ column }) {
    const scores = this.opening.map((frame) => frame[column]);
    if (!this.exercise.brief) return mean(scores);
    const starts = scores.slice(0, Math.min(BRIEF_WITHIN, scores.length - BRIEF + 1));
    return Math.max(...starts.map((_, start) => mean(scores.slice(start, start + BRIEF))));
  }

  #judgeSound() {
    const { pass_mark } = this.words;
    if (this.exercise.brief && this.speech > 2 * HELD) return { kind: "other" };
    if (this.#score(this.exercise) >= pass_mark) return { kind: "right" };
    // Another sound is named only if it is well past the mark.
    const rival = best(this.group, (sound) => this.#score(sound));
    return this.#score(rival) >= (1 + pass_mark) / 2 ? { kind: "rival", rival } : { kind: "other" };
  }

  #judgePhrase() {
    const { choice_scores } = this.model.outputs;
    const score = ({ phrase }) => choice_scores[phrase];
    const matches = (word) => score(word) >= this.words.choice_thresholds[word.phrase];
    // The exercise comes first, so that it wins a tie with a word that sounds the same.
    const winner = best([this.exercise, ...this.group], score);
    const rival = winner !== this.exercise && matches(winner) ? winner : undefined;
    if (this.exercise.whole) {
      return rival ? { kind: "rival", rival } : { kind: matches(this.exercise) ? "right" : "other" };
    }
    const sounds = this.#soundsOfPhrase();
    const all = sounds.flat();
    if (all.length && all.every(({ ok }) => ok)) {
      if (!rival) return matches(this.exercise) ? { kind: "right", sounds } : { kind: "other" };
      best(all, (sound) => -sound.score).ok = false;
    }
    // In other speech, some of the sounds are found by chance.
    const near = mean(all.map(({ ok }) => ok)) >= 0.5 && this.speech <= HELD + LONGEST_A_SOUND * all.length;
    if (rival) return { kind: "rival", rival, sounds: near ? sounds : undefined };
    return near ? { kind: "nearly", sounds } : { kind: "other" };
  }

  // For each word, the sounds of the pronunciation that was said. Any other has scores of -1.
  #soundsOfPhrase() {
    const { phrase } = this.exercise;
    const { sounds, pronunciations, pass_mark } = this.words;
    let column = sum(sounds.slice(0, phrase).map((labels) => labels.length));
    const scored = (label) => {
      const score = this.model.outputs.sound_scores[column++];
      return { label, score, ok: score >= pass_mark };
    };
    const said = (word) => word.map((labels) => labels.map(scored)).find(([first]) => first.score >= 0);
    return pronunciations[phrase].map((word) => said(word) ?? []);
  }
}

// As answer.py, under onnxruntime-web, with nothing but the recipe in docs/deployment.md.
//     node answer.cjs JOBS.json ANSWERS.json
const fs = require("node:fs");
const ort = require("onnxruntime-web");

ort.env.wasm.numThreads = 1;

const tensor = (type, rows) =>
  new ort.Tensor(type, rows.flat(), [rows.length, rows[0].length]);

const rowsOf = ({ data, dims: [count, width] }) =>
  Array.from({ length: count }, (_, row) => [...data.subarray(row * width, (row + 1) * width)]);

function pieces(rows) {
  const half = Math.ceil(rows.length / 2);
  return [...rows.slice(0, half).map((row) => [row]), rows.slice(half)];
}

async function speech(session, { inputs, metadata }) {
  const state = {};
  for (const [name, { shape, dtype }] of Object.entries(metadata.state)) {
    state[name] = new ort.Tensor(dtype, Array(shape.reduce((a, b) => a * b)).fill(0), shape);
  }
  const silence = Array(metadata.look_ahead_hops).fill(Array(metadata.hop_samples).fill(0));
  const rows = [];
  for (const hops of pieces([...inputs, ...silence])) {
    const results = await session.run({ audio: tensor("float32", hops), ...state });
    for (const name in state) state[name] = results[`next_${name}`];
    rows.push(...rowsOf(results.probabilities));
  }
  return rows.slice(metadata.look_ahead_hops);
}

async function table(session, { inputs, dtype }) {
  const rows = [];
  for (const piece of pieces(inputs)) {
    rows.push(...rowsOf((await session.run({ features: tensor(dtype, piece) })).probabilities));
  }
  return rows;
}

async function main(jobsPath, answersPath) {
  const answers = [];
  for (const job of JSON.parse(fs.readFileSync(jobsPath)).jobs) {
    const session = await ort.InferenceSession.create(fs.readFileSync(job.model));
    answers.push(await { speech, table }[job.metadata.kind](session, job));
  }
  fs.writeFileSync(answersPath, JSON.stringify(answers));
}

main(...process.argv.slice(2));

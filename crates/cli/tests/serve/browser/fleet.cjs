// Made-up answers of the API, for a fleet that no test machine could hold.

const range = (count) => [...Array(count).keys()];
const TROUBLES = { 137: ["failed", "the host does not answer"], 342: ["degraded", "it has 7 of 8 GPUs"] };
const SLOW = 11;
const FAILED_CHECK = { check: "nccl-pair", detail: "node-11 is slow with every partner", deep: true, time: 1 };

function node(index) {
  const [state, detail] = TROUBLES[index] ?? ["ready", ""];
  const percent = index < 256 ? 88 + ((index * 7) % 12) : index < 384 ? 50 + ((index * 11) % 25) : index < 416 ? 25 : 0;
  return {
    name: `node-${index}`,
    host: `ubuntu@gpu-${index}`,
    address: `10.0.${index >> 7}.${(index % 128) + 10}`,
    gpus: 8,
    simulated: false,
    state,
    detail,
    gpus_allocated: state === "ready" ? (percent ? 8 : 0) : null,
    gpu_percent: state === "ready" ? percent : null,
    failed_checks: index === SLOW ? [FAILED_CHECK] : [],
  };
}

function cluster(name, target, stack, count, state, detail) {
  const nodes = range(count)
    .map(node)
    .map((own) => (state === "installing" ? { ...own, state } : own));
  const idle = nodes.filter((own) => own.gpus_allocated === 0);
  return {
    name,
    target,
    stack,
    state,
    stack_detail: detail,
    node_count: count,
    nodes,
    gpus: { total: 8 * count, free: state === "installing" ? null : 8 * idle.length },
    busy: state === "installing",
    seen: 1,
    error: null,
    operation: null,
  };
}

exports.clusters = [
  cluster("evals", "ssh", "ray", 8, "ready", "Ray has 8 nodes"),
  cluster("finetune", "ssh", "slurm", 64, "installing", "Setting up packages"),
  cluster("train", "ssh", "slurm", 500, "degraded", "node-137: the host does not answer\nnode-342: it has 7 of 8 GPUs"),
];

// The oldest job is the last to have ended.
exports.jobs = [
  ["warmup-70b", "ann", 256, { state: "failed", exit_code: 1, ended: 900 }],
  ...range(25).map((shard) => [`tokenize-${shard}`, "bo", 1, { state: "succeeded", exit_code: 0, ended: 100 + shard }]),
  ["pretrain-70b", "ann", 255, { state: "running" }],
  ["ablation-lr", "bo", 127, { state: "running" }],
  ["eval-suite", "cy", 32, { state: "running" }],
  ["long-context", "ann", 128, { state: "pending", detail: "Resources" }],
].map(([name, user, nodes, more], id) => ({
  id: `${4810 + id}`,
  name,
  user,
  nodes,
  gpus: 8 * nodes,
  detail: "",
  ...more,
}));

const points = (peak) =>
  range(18)
    .map((step) => 2 ** (step + 16))
    .map((bytes) => ({ bytes, bus_bandwidth: (peak * bytes) / (bytes + 3e7) }));
const judged = (one, other) => {
  const isSlow = one === SLOW || other === SLOW;
  const measured = (isSlow ? 215 : 445) + ((one * 13 + other * 7) % 35);
  const nodes = [`node-${one}`, `node-${other}`];
  return {
    check: "nccl-pair",
    nodes,
    measured,
    expected: 420,
    unit: "GB/s",
    verdict: isSlow ? "fail" : "pass",
    simulated: false,
  };
};
const runs = range(8).map((index) => judged(2 * index, 2 * index + 1));
const words = (run) =>
  run.verdict === "fail"
    ? { detail: "node-11 is slow with every partner", fix: "have its network cards looked at" }
    : { detail: "above the floor" };

exports.report = {
  verdict: "fail",
  suspects: [`node-${SLOW}`],
  results: runs.map((run) => ({ ...run, ...words(run) })),
  series: runs.map((run) => ({ ...run, points: points(run.measured) })),
  pairs: range(16).flatMap((other) => range(other).map((one) => judged(one, other))),
};

// A week of 4,000 GPUs, in buckets of three hours.
const START = 1_790_035_200;
const bucket = (index) => {
  const [used, idle, lost] = [7200 + ((index * 37) % 23) * 110, 500 + ((index * 11) % 7) * 120, index === 40 ? 900 : 0];
  const [start, held, broken] = [START + index * 10_800, used + idle + lost, index >= 40 ? 48 : 0];
  return { start, end: start + 10_800, held, used, idle, lost, unheld: { idle: 12_000 - held - broken, lost: broken } };
};
const history = range(56).map(bucket);
const sum = (part) => history.reduce((all, own) => all + part(own), 0);
const share = (part) =>
  Object.fromEntries(["held", "used", "idle", "lost"].map((key) => [key, part * sum((own) => own[key])]));

exports.usage = {
  asked: START,
  since: START,
  until: history.at(-1).end,
  users: Object.entries({ ann: 0.6, bo: 0.3, cy: 0.1 }).map(([user, part]) => ({ user, ...share(part) })),
  total: share(1),
  unheld: { idle: sum((own) => own.unheld.idle), lost: sum((own) => own.unheld.lost) },
  history,
  error: null,
};

// Healthy ways to train, to predict and to serve, each for a few seconds at most. The argument chooses one.
import { once } from "node:events";
import { createServer, get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { loadTfjs } from "../load-tfjs.mjs";

const tf = loadTfjs();
const endMs = performance.now() + 2000;
const isOver = () => performance.now() > endMs;
const dense = (units, more) => tf.layers.dense({ units, activation: "relu", ...more });

function compiled(...layers) {
  const model = tf.sequential({ layers });
  model.compile({ optimizer: "adam", loss: "meanSquaredError" });
  return model;
}

const network = () => compiled(dense(128, { inputShape: [64] }), dense(128), dense(8));
const data = (rows) => [tf.randomNormal([rows, 64]), tf.randomNormal([rows, 8])];

function untilOver(model, losses = []) {
  const onBatchEnd = (_, { loss }) => {
    losses.push(loss);
    model.stopTraining = isOver();
  };
  return { epochs: 1e4, verbose: 0, callbacks: { onBatchEnd } };
}

async function serve(clients, pauseMs) {
  const model = network();
  const server = createServer((request, response) => {
    const scores = request.url === "/health" ? [] : tf.tidy(() => model.predict(tf.randomNormal([1, 64])).dataSync());
    response.end(JSON.stringify([...scores]));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const client = async () => {
    for (let n = 1; performance.now() < endMs + 3000; n++) {
      const [response] = await once(
        get(`http://127.0.0.1:${server.address().port}/${n % 5 ? "predict" : "health"}`),
        "response",
      );
      await once(response.resume(), "end");
      if (pauseMs) await sleep(pauseMs);
    }
  };
  await Promise.all(Array.from({ length: clients }, client));
  server.close().closeAllConnections();
}

const SHAPES = {
  short: () => network().fit(...data(256), { epochs: 2, verbose: 0 }),
  busyServer: () => serve(8, 0),
  quietServer: () => serve(1, 50),
  batchInference() {
    const [model, [xs]] = [network(), data(4096)];
    while (performance.now() < endMs + 3000) tf.tidy(() => model.predict(xs, { batchSize: 1024 }).argMax(1).dataSync());
  },
  fit() {
    const model = network();
    return model.fit(...data(2048), { ...untilOver(model), batchSize: 64, validationSplit: 0.1 });
  },
  fitDataset() {
    const [model, [xs, ys]] = [network(), data(64)];
    const batches = tf.data.generator(function* () {
      for (let i = 0; i < 50; i++) yield { xs: xs.clone(), ys: ys.clone() };
    });
    return model.fitDataset(batches, untilOver(model));
  },
  async convolution() {
    const convolution = tf.layers.conv2d({ inputShape: [28, 28, 1], filters: 8, kernelSize: 3 });
    const model = compiled(convolution, tf.layers.flatten(), dense(8));
    const [xs, ys] = [tf.randomNormal([16, 28, 28, 1]), tf.randomNormal([16, 8])];
    while (!isOver()) await model.trainOnBatch(xs, ys);
  },
  minimize() {
    const [model, [xs, ys], optimizer] = [network(), data(512), tf.train.momentum(0.01, 0.9)];
    for (let step = 0; !isOver(); step++) {
      tf.tidy(() => {
        const [x, y] = [xs, ys].map((all) => all.slice(64 * (step % 8), 64));
        const loss = optimizer.minimize(() => tf.losses.meanSquaredError(y, model.apply(x)), true);
        if (step % 20 === 0) loss.dataSync();
      });
    }
  },
  async twoModels() {
    const [teacher, students, [xs]] = [network(), [network(), network()], data(64)];
    while (!isOver()) {
      const targets = teacher.predict(xs);
      for (const student of students) await student.trainOnBatch(xs, targets);
      targets.dispose();
    }
  },
};

await SHAPES[process.argv[2]]();

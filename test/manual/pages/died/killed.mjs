import * as tf from "@tensorflow/tfjs-node-gpu";

const weight = tf.variable(tf.scalar(1));
const optimizer = tf.train.sgd(0.01);
for (let step = 1; step <= 100; step++) {
  optimizer.minimize(() => {
    if (step === 31) process.kill(process.pid, "SIGKILL");
    return weight.square();
  });
}

const tf = require("@tensorflow/tfjs");

const weight = tf.variable(tf.scalar(0));
const optimizer = tf.train.sgd(0.1);
for (let step = 0; step < 10; step++) optimizer.minimize(() => weight.sub(1).square());

// The loss is finite, but one step turns the weights to NaN. The guard names the op and the line.
import { checkFinite, nanGuard } from "tensorglass";
import { tf } from "./setup.js";

const position = tf.variable(tf.tensor([1, 2]));
const target = tf.tensor([1, 2]);

function distance() {
  const squares = position.sub(target).square().sum();
  return squares.sqrt().asScalar(); // @takes the root of 0
}

{
  using _ = nanGuard();
  tf.train.sgd(0.1).minimize(distance);
}
checkFinite({ position }, "weights");

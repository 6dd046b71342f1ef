// Models for the tests, built from tfjs's layers. Weights are zeros, which are quick to make.
import { createRequire } from "node:module";
import { tf } from "../../support/tf.js";

const zeros = { kernelInitializer: "zeros" };
const chain = (x, ...layers) => layers.reduce((value, layer) => layer.apply(value), x);

export function resNet18() {
  const conv = (filters, kernelSize, strides) => [
    tf.layers.conv2d({ filters, kernelSize, strides, padding: "same", useBias: false, ...zeros }),
    tf.layers.batchNormalization(),
  ];
  const input = tf.input({ shape: [224, 224, 3] });
  let x = chain(
    input,
    ...conv(64, 7, 2),
    tf.layers.reLU(),
    tf.layers.maxPooling2d({ poolSize: 3, strides: 2, padding: "same" }),
  );
  for (const [filters, stride] of [64, 128, 256, 512].flatMap((n) => [
    [n, n === 64 ? 1 : 2],
    [n, 1],
  ])) {
    const branch = chain(x, ...conv(filters, 3, stride), tf.layers.reLU(), ...conv(filters, 3, 1));
    x = chain([branch, stride === 1 ? x : chain(x, ...conv(filters, 1, 2))], tf.layers.add(), tf.layers.reLU());
  }
  const outputs = chain(x, tf.layers.globalAveragePooling2d({}), tf.layers.dense({ units: 1000, ...zeros }));
  return tf.model({ inputs: input, outputs });
}

export function vgg16() {
  const stage = (filters, count) => [
    ...Array.from({ length: count }, () =>
      tf.layers.conv2d({ filters, kernelSize: 3, padding: "same", activation: "relu", ...zeros }),
    ),
    tf.layers.maxPooling2d({ poolSize: 2 }),
  ];
  const input = tf.input({ shape: [224, 224, 3] });
  const features = [stage(64, 2), stage(128, 2), stage(256, 3), stage(512, 3), stage(512, 3)].flat();
  const head = [4096, 4096, 1000].map((units) => tf.layers.dense({ units, ...zeros }));
  return tf.model({ inputs: input, outputs: chain(input, ...features, tf.layers.flatten(), ...head) });
}

/** A pretrained model from the nsfwjs package. */
export async function pretrained(name, load) {
  const [source] = Object.values(createRequire(import.meta.url)(`nsfwjs/models/${name}`));
  const { modelTopology, weightsManifest, signature, userDefinedMetadata } = (await source.modelJson()).default;
  const bundles = await Promise.all(
    source.weightBundles.map(async (read) => Buffer.from((await read()).default, "base64")),
  );
  const weightSpecs = weightsManifest.flatMap((group) => group.weights);
  const weightData = new Uint8Array(Buffer.concat(bundles)).buffer;
  return load(tf.io.fromMemory({ modelTopology, weightSpecs, weightData, signature, userDefinedMetadata }));
}

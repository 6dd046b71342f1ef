#!/usr/bin/env bash
# Installs the real programs that the tests compare tensorglass with. Needs micromamba on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${TENSORGLASS_TOOLS:-$HOME/.cache/tensorglass-tools}

command -v micromamba >/dev/null || { echo "micromamba is not on PATH; install it and run this again." >&2; exit 1; }

environment() {
  local prefix=$tools/$1
  shift
  [ "$(cat "$prefix/.packages" 2>/dev/null)" = "$*" ] && return
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/.packages"
}

environment headers "cuda-nvml-dev=13" "cuda-cudart-dev=13" cuda-nvtx-dev doctest
environment cupti12 "cuda-cupti-dev=12.8" "cuda-cudart-dev=12.8" "cuda-crt-dev_linux-64=12.8"
environment cupti13 "cuda-cupti-dev=13.1" "cuda-cudart-dev=13.1" "cuda-crt-dev_linux-64=13.1"
# This one crashes on its first call where there is no driver.
environment cupti-crashing cuda-cupti=13.2.23
environment consumers python=3.11 nvidia-ml-py tensorboard=2.20 "setuptools<81" viztracer=0.17.1 valkey-server
environment onnx python=3.11 onnx=1.22
environment otlp python=3.11 opentelemetry-proto
environment clang clang-19 clang-tools=19 clang-format=19
environment toolchain gxx_linux-64=13 sysroot_linux-64=2.17
command -v nvcc >/dev/null || environment nvcc cuda-nvcc=13
environment node22 nodejs=22
environment node24 nodejs=24
environment node26 nodejs=26
environment tensorflow "libtensorflow=2.8.0=cpu*"
environment tensorflow-cuda libprotobuf=3.18 openssl=1.1.1 libcurl snappy=1.1 giflib jpeg=9

# Of TensorFlow's CUDA build only the library that has the GPU allocator is kept. The rest would need CUDA and cuDNN.
if [ ! -f "$tools/tensorflow-cuda/lib/libtensorflow_framework.so.2" ]; then
  environment tensorflow-base --no-deps tensorflow-base=2.6.2=cuda112py39he9472f8_1
  cp "$tools"/tensorflow-base/lib/python3.9/site-packages/tensorflow/libtensorflow_framework.so.2 "$tools/tensorflow-cuda/lib"
  rm -rf "$tools/tensorflow-base"
fi

# tfjs-node-gpu's own binding, compiled against the CPU build of libtensorflow.
gyp=$PWD/node_modules/.bin/node-gyp
package=$PWD/test/tfjs-node/node_modules/@tensorflow/tfjs-node-gpu
if [ ! -f "$package/lib/napi-v8/tfjs_binding.node" ]; then
  (cd test/tfjs-node && npm ci --ignore-scripts)
  mkdir -p "$package/deps"
  ln -sfn "$tools/tensorflow/lib" "$package/deps/lib"
  ln -sfn "$tools/tensorflow/include" "$package/deps/include"
  (cd "$package" && "$gyp" rebuild --loglevel=error --jobs=max --nodedir="$(node -p 'path.resolve(process.execPath, "../..")')" \
    --module_name=tfjs_binding --module_path="$package/lib/napi-v8" --napi_build_version=8)
fi

# ONNX Runtime's install script would download its CUDA provider.
for folder in test/onnxruntime test/routers test/pm2 test/llama test/llama/older; do
  if [ ! "$folder/node_modules/.package-lock.json" -nt "$folder/package-lock.json" ]; then
    (cd "$folder" && npm ci --ignore-scripts --no-audit --no-fund)
  fi
done

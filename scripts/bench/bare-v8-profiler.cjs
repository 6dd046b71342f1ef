// A preload that only starts V8's profiler, at the period of `tensorglass run`, and never reads it.
const { Session } = require("node:inspector");

exports.session = new Session();
exports.session.connect();
exports.session.post("Profiler.enable");
exports.session.post("Profiler.setSamplingInterval", { interval: 10_000 });
exports.session.post("Profiler.start");

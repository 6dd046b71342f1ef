// V8's stack traces and its two profilers. They depend on layouts that only tests confirm, so the caller must have
// checked V8's version (src/probe/stacks/tested-v8.ts). Call them on the isolate's thread, inside a handle scope. None
// of them runs JavaScript.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "v8/v8_gateway.h"

namespace tensorglass {

// A v8::Local, which has the bits of a napi_value.
using Local = void*;

// The start of a string, as UTF-8. Empty for a Local that is empty or no string.
using ReadText = std::function<std::string(Local text)>;

// Lines and columns count from 1.
struct Position {
  int line = 0, column = 0;
};

bool hasStackFunctions();

// A function that is running. Inlined functions have frames too.
class RunningFrame {
 public:
  explicit RunningFrame(Local frame) : frame_(frame) {}

  int scriptId() const;
  Local scriptName() const;
  Local functionName() const;
  bool isWasm() const;
  // The same for all frames of one function, until a collection moves it. Ask before position(), which changes it.
  uintptr_t functionToken() const;
  Position position() const;

 private:
  Local frame_;
};

// Innermost first.
std::vector<RunningFrame> currentStack(Isolate isolate, int maxDepth);

// A function in one of V8's profiles.
struct ProfiledFrame {
  int scriptId = 0;
  Local scriptName = nullptr, functionName = nullptr;
  Position start;
};

struct CpuSample {
  double seconds = 0;                 // on the monotonic clock
  std::vector<ProfiledFrame> frames;  // outermost first, and only those that have a script
};

// V8's CPU profiler. While it runs, a thread of V8's sends SIGPROF to the isolate's.
class CpuProfiler {
 public:
  void start(Isolate isolate, int periodMicros);
  // Leaves out the samples of garbage collection.
  std::vector<CpuSample> stop(Isolate isolate);

 private:
  void* profiler_ = nullptr;
};

struct LiveAllocations {
  uint32_t id = 0;  // the same for as long as the sampling lasts
  double bytes = 0;
  std::vector<ProfiledFrame> frames;  // outermost first, with built-ins
};

// V8's sampling heap profiler, of which an isolate has one. Starting it fails where it is running already.
bool startHeapSampling(Isolate isolate, double intervalBytes);
void stopHeapSampling(Isolate isolate);
// The stacks that have most bytes alive, largest first. It forces no collection.
std::vector<LiveAllocations> readHeapSamples(Isolate isolate, size_t maxCount);

void collectAllGarbage(Isolate isolate);

}  // namespace tensorglass

// What N-API lacks of V8. The functions are looked up by name, so that one binary still serves every Node.
#pragma once

namespace tensorglass {

struct HeapLevels {
  double usedBytes = 0, residentBytes = 0, limitBytes = 0;
  double bufferBytes = 0;  // V8's external memory, which is nearly all array buffers
};

// One thread's isolate. Only `interrupt` may be called from another thread.
class Isolate {
 public:
  using Interrupt = void (*)(void* isolate, void* data);
  using GcCallback = void (*)(void* isolate, int type, int flags, void* data);

  // V8's GCType.
  static constexpr int kScavenge = 1, kMinorMarkSweep = 2, kFullCollection = 4;
  // Whether a collection with these flags was the one that V8 makes before it gives up.
  static bool isLastResort(int gcFlags);

  // False where V8 does not have these functions, or this thread has no isolate.
  explicit operator bool() const { return isolate_ != nullptr; }
  static Isolate current();

  void* get() const { return isolate_; }
  // V8 calls back at the next entry of a function or turn of a loop. No JavaScript may run in the callback.
  void interrupt(Interrupt callback, void* data) const;
  HeapLevels heap() const;
  void addGcCallbacks(GcCallback before, GcCallback after, void* data) const;
  void removeGcCallbacks(GcCallback before, GcCallback after, void* data) const;

 private:
  void* isolate_ = nullptr;
};

}  // namespace tensorglass

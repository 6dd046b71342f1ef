#include <sys/resource.h>

#include "binding/binding.h"
#include "driver/nvtx_gateway.h"
#include "kernels/tracer.h"

namespace tensorglass {
namespace {

// Shared by the functions of one account object. The account is closed when they are gone, as at a worker's end.
struct Handle {
  explicit Handle(Tracer::Account opened) : account(std::move(opened)) {}
  ~Handle() { Tracer::instance().close(account); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  const Tracer::Account account;
};

class Drain : public Napi::AsyncWorker {
 public:
  Drain(Napi::Env env, double timeoutSeconds) : AsyncWorker(env), result(env), timeoutSeconds_(timeoutSeconds) {}
  void Execute() override { isDone_ = Tracer::instance().drain(timeoutSeconds_, false); }
  void OnOK() override { result.Resolve(Napi::Boolean::New(Env(), isDone_)); }

  const Napi::Promise::Deferred result;

 private:
  const double timeoutSeconds_;
  bool isDone_ = false;
};

Napi::Object tallyToJs(Napi::Env env, const Tally& tally) {
  auto object = Napi::Object::New(env);
  object["count"] = tally.count;
  object["seconds"] = tally.nanoseconds / 1e9;
  object["bytes"] = tally.bytes;
  return object;
}

Napi::Object nodeToJs(Napi::Env env, const NodeTotals& node) {
  auto object = Napi::Object::New(env);
  object["byKind"] = toArray(env, std::vector<Tally>(std::begin(node.byKind), std::end(node.byKind)),
                             [&](const Tally& tally) { return tallyToJs(env, tally); });
  object["busySeconds"] = node.busyNanoseconds / 1e9;
  object["idleSeconds"] = node.idleNanoseconds / 1e9;
  object["shortGapSeconds"] = node.shortGapNanoseconds / 1e9;
  object["launches"] = node.launches;
  object["kernelLaunches"] = node.kernelLaunches;
  object["graphKernels"] = node.graphKernels;
  object["untimed"] = node.untimed;
  object["allocatedPeakBytes"] = node.allocatedPeakBytes;
  return object;
}

Napi::Value reportToJs(Napi::Env env, KernelAccount& account) {
  const KernelReport report = Tracer::reportOf(account);
  auto object = Napi::Object::New(env);
  object["nodes"] = toArray(env, report.totals.nodes, [&](const NodeTotals& node) { return nodeToJs(env, node); });
  object["byName"] = toArray(env, report.totals.byName, [&](const Tally& tally) { return tallyToJs(env, tally); });
  object["launchers"] = toArray(env, report.totals.launchers, [&](const Launcher& launcher) {
    Napi::Object each = tallyToJs(env, launcher.tally);
    each["name"] = launcher.name;
    each["node"] = launcher.node;
    return each;
  });
  object["allocatingDevices"] = toArray(env, report.totals.allocatingDevices, [](uint32_t device) { return device; });
  object["followsAllocations"] = report.followsAllocations;
  object["unattributed"] = report.totals.unattributed;
  object["late"] = report.totals.late;
  object["dropped"] = report.dropped;
  object["lostBuffers"] = report.lostBuffers;
  object["misordered"] = report.misordered;
  object["fault"] = toJs(env, report.fault);
  return object;
}

Napi::Value detailToJs(Napi::Env env, KernelAccount& account) {
  const std::vector<DetailedOperation> detail = Tracer::takeDetail(account);
  const double offset = detail.empty() ? 0 : Tracer::reportOf(account).clockOffsetSeconds;
  return toArray(env, detail, [&](const DetailedOperation& each) {
    const Operation& operation = each.operation;
    auto object = Napi::Object::New(env);
    object["kind"] = static_cast<double>(operation.kind);
    object["name"] = operation.name;
    object["device"] = static_cast<double>(operation.device);
    object["stream"] = operation.stream;
    object["start"] = 1e-9 * static_cast<double>(operation.start) - offset;
    object["seconds"] = static_cast<double>(operation.end - operation.start) / 1e9;
    object["bytes"] = static_cast<double>(operation.bytes);
    object["node"] = each.node;
    object["launch"] = each.launchTime;
    return object;
  });
}

int integerAt(const Napi::CallbackInfo& info, size_t index) { return info[index].As<Napi::Number>().Int32Value(); }

Napi::Value accountToJs(const Napi::CallbackInfo& info, Tracer::Account account, Fault fault) {
  using Call = const Napi::CallbackInfo&;
  Tracer* tracer = &Tracer::instance();
  if (!account) return toJs(info.Env(), fault);
  const auto handle = std::make_shared<Handle>(std::move(account));
  auto object = Napi::Object::New(info.Env());
  define(object, "addNode", [=](Call call) {
    return Napi::Number::New(call.Env(), tracer->addNode(*handle->account, integerAt(call, 0)));
  });
  define(object, "cut", [=](Call call) {
    tracer->cut(*handle->account, integerAt(call, 0), integerAt(call, 1), call[2].ToBoolean());
  });
  define(object, "drain", [=](Call call) {
    return Napi::Boolean::New(call.Env(), tracer->drain(numberAt(call, 0), call[1].ToBoolean()));
  });
  define(object, "drainLater", [](Call call) {
    auto* drain = new Drain(call.Env(), numberAt(call, 0));
    drain->Queue();
    return drain->result.Promise();
  });
  define(object, "report", [=](Call call) { return reportToJs(call.Env(), *handle->account); });
  define(object, "takeDetail", [=](Call call) { return detailToJs(call.Env(), *handle->account); });
  define(object, "nameOf",
         [=](Call call) { return Napi::String::New(call.Env(), tracer->names().demangled(integerAt(call, 0))); });
  define(object, "close", [=](Call) { tracer->close(handle->account); });
  define(object, "leave", [=](Call call) { return toJs(call.Env(), tracer->leave(handle->account)); });
  return object;
}

// openKernelAccount(library, timeoutSeconds) gives the account, or a fault.
Napi::Value openKernelAccount(const Napi::CallbackInfo& info) {
  Fault fault;
  Tracer::Account account = Tracer::instance().open(info[0].As<Napi::String>(), numberAt(info, 1), fault);
  return accountToJs(info, std::move(account), fault);
}

Napi::Value joinCupti(const Napi::CallbackInfo& info) {
  Fault fault;
  Tracer::Account account = Tracer::instance().join(info[0].As<Napi::String>(), fault);
  return accountToJs(info, std::move(account), fault);
}

// For a process that exists only to see whether a library survives. Gives a fault, the loader's message, or null.
Napi::Value tryCupti(const Napi::CallbackInfo& info) {
  const rlimit noCoreFile{0, 0};
  setrlimit(RLIMIT_CORE, &noCoreFile);
  const std::string library = info[0].As<Napi::String>();
  const std::string error = Library(library.c_str()).error;
  if (!error.empty()) return Napi::String::New(info.Env(), error);
  return toJs(info.Env(), Tracer::instance().tryOut(library, numberAt(info, 1)));
}

}  // namespace

void exportKernels(Napi::Object exports) {
  using Call = const Napi::CallbackInfo&;
  define(exports, "openKernelAccount", openKernelAccount);
  define(exports, "joinCupti", joinCupti);
  define(exports, "tryCupti", tryCupti);
  define(exports, "hasNvtxTool", [](Call call) { return Napi::Boolean::New(call.Env(), hasNvtxTool()); });
  define(exports, "startNvtxRange", [](Call call) {
    return Napi::BigInt::New(call.Env(), startNvtxRange(call[0].As<Napi::String>().Utf8Value().c_str()));
  });
  define(exports, "endNvtxRange", [](Call call) {
    bool isExact = false;
    endNvtxRange(call[0].As<Napi::BigInt>().Uint64Value(&isExact));
  });
}

}  // namespace tensorglass

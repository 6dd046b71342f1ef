#include "driver/cuda_users.h"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <set>
#include <string_view>
#include <vector>

#include "base/threads.h"

namespace tensorglass {
namespace {

// NVIDIA's own libraries only work for their callers.
constexpr std::string_view kPassedOver[] = {"libcu",  "libnv",         "libnccl",      "libnpp",          "libnode.",
                                            "libicu", "libtensorflow", "tfjs_binding", "tensorglass.node"};
constexpr size_t kChunkBytes = size_t{1} << 20, kOverlapBytes = 64;

// Whether a library links CUDA or looks it up as it runs, its file spells out the names that it needs.
struct Mentions {
  bool cuda = false;
  bool capture = false;
  // nvcc copies the whole CUDA runtime into a library by default, with the name of every function and error.
  bool wholeRuntime = false;
  bool ggml = false;

  bool capturesGraphs() const { return capture && (ggml || !wholeRuntime); }
};

Mentions mentionsIn(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  Mentions found;
  // A file that has been deleted since it was loaded might be anything.
  found.cuda = file < 0;
  std::vector<char> chunk(kChunkBytes + kOverlapBytes);
  for (off_t at = 0; file >= 0; at += kChunkBytes) {
    const ssize_t size = pread(file, chunk.data(), chunk.size(), at);
    if (size <= 0) break;
    const auto has = [&](std::string_view name) { return memmem(chunk.data(), size, name.data(), name.size()); };
    found.capture = found.capture || has("StreamBeginCapture");
    found.cuda = found.cuda || found.capture || has("libcuda");
    found.wholeRuntime = found.wholeRuntime || has("cudaErrorStreamCaptureUnsupported");
    found.ggml = found.ggml || has("ggml_backend_cuda");
  }
  if (file >= 0) close(file);
  return found;
}

bool isPassedOver(std::string_view path) {
  const size_t slash = path.rfind('/');
  // Node itself and the kernel's vDSO have no path.
  if (slash == std::string_view::npos) return true;
  return std::any_of(std::begin(kPassedOver), std::end(kPassedOver),
                     [&](std::string_view prefix) { return path.substr(slash + 1, prefix.size()) == prefix; });
}

struct Loaded {
  unsigned long long count = 0;  // of all loads so far
  std::vector<std::string> paths;
};

// With no paths where `count` is still that of all loads.
Loaded loadedSince(unsigned long long count) {
  Loaded loaded{count, {}};
  const auto add = [](dl_phdr_info* library, size_t, void* data) {
    auto& list = *static_cast<Loaded*>(data);
    if (list.paths.empty() && library->dlpi_adds == list.count) return 1;
    list.count = library->dlpi_adds;
    list.paths.emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(add, &loaded);
  return loaded;
}

struct Search {
  std::mutex running;  // guards the next two
  unsigned long long loadCount = 0;
  std::set<std::string> read;
  std::mutex mutex;  // guards `found`, and is never held across a read
  CudaUsers found;
  std::atomic<unsigned long long> searchedCount{0};
  std::atomic<bool> isAsked{false};
};

// Never destroyed, since a thread may still search as the process exits.
Search& search() {
  static auto* instance = new Search;
  return *instance;
}

}  // namespace

CudaUsers findCudaUsers() {
  Search& state = search();
  const std::lock_guard running(state.running);
  const Loaded loaded = loadedSince(state.loadCount);
  state.loadCount = loaded.count;
  for (const std::string& path : loaded.paths) {
    if (isPassedOver(path) || !state.read.insert(path).second) continue;
    const Mentions mentions = mentionsIn(path);
    const std::lock_guard lock(state.mutex);
    if (mentions.cuda) state.found.files.push_back(path);
    if (mentions.capturesGraphs()) state.found.capturing = path;
  }
  state.searchedCount = loaded.count;
  return knownCudaUsers();
}

std::optional<CudaUsers> currentCudaUsers() {
  if (loadedSince(search().searchedCount).paths.empty()) return knownCudaUsers();
  const auto find = [] {
    findCudaUsers();
    search().isAsked = false;
  };
  if (!search().isAsked.exchange(true)) startThread("tg-search", find);
  return std::nullopt;
}

CudaUsers knownCudaUsers() {
  const std::lock_guard lock(search().mutex);
  return search().found;
}

}  // namespace tensorglass
